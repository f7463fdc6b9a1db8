// An ld.shared wrapper is neither volatile nor marked as reading memory, so it is hoisted out of a loop and across its barriers.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;

__device__ __forceinline__ int peek(const int *slot) {
    unsigned address = (unsigned)__cvta_generic_to_shared(slot);
    int value;
#ifdef FIXED
    asm volatile("ld.shared.s32 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
#else
    asm("ld.shared.s32 %0, [%1];" : "=r"(value) : "r"(address)); // BUG: asm-clobber
#endif
    return value;
}

__global__ void sum_mirrored_tiles(const int *in, int *out, int tiles) {
    __shared__ int tile[N];
    int t = threadIdx.x, total = 0;
    tile[t] = in[t];
    __syncthreads();
#pragma unroll 1
    for (int next = 1; next <= tiles; next++) {
        total += peek(&tile[N - 1 - t]); // BUG: asm-clobber
        __syncthreads();
        if (next < tiles) tile[t] = in[next * N + t];
        __syncthreads();
    }
    out[t] = total;
}

int main() {
    static int in[2 * N], out[N];
    for (int i = 0; i < 2 * N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    sum_mirrored_tiles<<<1, N>>>(d_in, d_out, 2);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != in[N - 1 - i] + in[2 * N - 1 - i];
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ lint
//@ repairable
//@ stdout checksum 2386845248
//@ stdout ok
