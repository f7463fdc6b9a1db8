// An asm statement uses an input-only operand as scratch, and the caller still needs the old value.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;

__device__ __forceinline__ int cell_number(int row, int column) {
    int cell;
#ifdef FIXED
    asm("{ .reg .s32 base; shl.b32 base, %1, 4; add.s32 %0, base, %2; }" : "=r"(cell) : "r"(row), "r"(column));
#else
    asm("shl.b32 %1, %1, 4; add.s32 %0, %1, %2;" : "=r"(cell) : "r"(row), "r"(column)); // BUG: asm-constraint
#endif
    return cell;
}

__global__ void skewed_cells(const int *rows, int *out) {
    int row = rows[threadIdx.x];
    int cell = cell_number(row, threadIdx.x % 16); // BUG: asm-constraint
    out[threadIdx.x] = cell ^ row;
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    skewed_cells<<<1, N>>>(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != ((in[i] * 16 + i % 16) ^ in[i]);
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ lint
//@ repairable
//@ stdout checksum 1407196160
//@ stdout ok
