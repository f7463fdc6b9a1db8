// Rounding a pointer up with the complement of a 32-bit unsigned clears its upper 32 bits.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;
#ifdef FIXED
constexpr uintptr_t LINE = 128;
#else
constexpr unsigned LINE = 128;
#endif

__global__ void mirror_doubled(const int *in, int *out, char *workspace) {
    int *scratch = (int *)(((uintptr_t)workspace + LINE - 1) & ~(LINE - 1)); // BUG: truncated-pointer
    int t = threadIdx.x;
    scratch[t] = 2 * in[t]; // BUG: truncated-pointer
    __syncthreads();
    out[t] = scratch[N - 1 - t]; // BUG: truncated-pointer
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    char *workspace;
    CHECK(cudaMalloc(&workspace, sizeof in + 2 * LINE));
    mirror_doubled<<<1, N>>>(d_in, d_out, workspace + 20);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(workspace));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != 2 * in[N - 1 - i];
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 660430400
//@ stdout ok
