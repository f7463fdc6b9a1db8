// ld.global.nc.v4 reads rows that are 72 bytes apart, so every odd row is only 8-byte aligned.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
#ifdef FIXED
constexpr int PITCH = 20;
#else
constexpr int PITCH = 18;
#endif
constexpr int ROWS = 16, QUADS = 4, N = ROWS * QUADS;

__device__ __forceinline__ int4 get_quad(const int *from) {
    int4 q;
    asm volatile("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];" // BUG: misaligned-access
                 : "=r"(q.x), "=r"(q.y), "=r"(q.z), "=r"(q.w) : "l"(from) : "memory"); // BUG: misaligned-access
    return q;
}

__global__ void sum_quads(const int *matrix, int *out) {
    int row = threadIdx.x / QUADS, quad = threadIdx.x % QUADS;
    int4 q = get_quad(matrix + row * PITCH + quad * 4); // BUG: misaligned-access
    out[threadIdx.x] = q.x + q.y + q.z + q.w;
}

int main() {
    static int in[ROWS * PITCH], out[N];
    for (int i = 0; i < ROWS * PITCH; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    sum_quads<<<1, N>>>(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        int want = 0;
        for (int j = 0; j < 4; j++) want += in[i / QUADS * PITCH + i % QUADS * 4 + j];
        bad += out[i] != want;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 1056507392
//@ stdout ok
