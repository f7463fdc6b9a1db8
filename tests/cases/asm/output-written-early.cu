// A two-instruction asm writes its output before its last read of an input that may share the same register.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64, ROUNDS = 5;

__device__ __forceinline__ unsigned gray_code(unsigned x) {
    unsigned y;
#ifdef FIXED
    asm("{ .reg .b32 low; shr.u32 low, %1, 1; xor.b32 %0, low, %1; }" : "=r"(y) : "r"(x));
#else
    asm("shr.u32 %0, %1, 1; xor.b32 %0, %0, %1;" : "=r"(y) : "r"(x)); // BUG: asm-constraint
#endif
    return y;
}

__global__ void scramble(const unsigned *in, unsigned *out, int rounds) {
    unsigned x = in[threadIdx.x];
#pragma unroll 1
    for (int r = 0; r < rounds; r++) x = gray_code(x); // BUG: asm-constraint
    out[threadIdx.x] = x;
}

int main() {
    static unsigned in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = (i + 1) * 2654435761u;
    unsigned *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    scramble<<<1, N>>>(d_in, d_out, ROUNDS);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        unsigned want = in[i];
        for (int r = 0; r < ROUNDS; r++) want ^= want >> 1;
        bad += out[i] != want;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ lint
//@ repairable
//@ stdout checksum 578507398
//@ stdout ok
