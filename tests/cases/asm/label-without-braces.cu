// An asm label sits outside the braces of a wrapper that is inlined twice, so the label is defined twice.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;

// Halves x, at least once, until it is below 16.
__device__ __forceinline__ unsigned leading_digit(unsigned x) {
#ifdef FIXED
    asm("{ .reg .pred big; HALVE: shr.u32 %0, %0, 1; setp.ge.u32 big, %0, 16; @big bra HALVE; }" : "+r"(x));
#else
    asm("HALVE: { .reg .pred big; shr.u32 %0, %0, 1; setp.ge.u32 big, %0, 16; @big bra HALVE; }" : "+r"(x)); // BUG: asm-scope
#endif
    return x;
}

__global__ void digit_pairs(const unsigned *in, unsigned *out) {
    unsigned high = leading_digit(in[threadIdx.x]); // BUG: asm-scope
    unsigned low = leading_digit(in[N + threadIdx.x]); // BUG: asm-scope
    out[threadIdx.x] = high * 16 + low;
}

int main() {
    static unsigned in[2 * N], out[N];
    for (int i = 0; i < 2 * N; i++) in[i] = i * 7 + 3;
    unsigned *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    digit_pairs<<<1, N>>>(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        unsigned high = in[i], low = in[N + i];
        do high /= 2; while (high >= 16);
        do low /= 2; while (low >= 16);
        unsigned want = high * 16 + low;
        bad += out[i] != want;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ lint
//@ repairable
//@ stdout checksum 410733501
//@ stdout ok
