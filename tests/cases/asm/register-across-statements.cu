// One asm statement declares and sets a register that a later statement reads behind the back of the compiler.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;

__global__ void square_plus_next(const int *in, int *out) {
    int x = in[threadIdx.x], y = in[N + threadIdx.x], result;
#ifdef FIXED
    int squared;
    asm volatile("mul.lo.s32 %0, %1, %1;" : "=r"(squared) : "r"(x));
    asm volatile("add.s32 %0, %1, %2;" : "=r"(result) : "r"(squared), "r"(y));
#else
    asm volatile(".reg .s32 squared; mul.lo.s32 squared, %0, %0;" :: "r"(x)); // BUG: asm-scope
    asm("add.s32 %0, squared, %1;" : "=r"(result) : "r"(y)); // BUG: asm-scope
#endif
    out[threadIdx.x] = result;
}

int main() {
    static int in[2 * N], out[N];
    for (int i = 0; i < 2 * N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    square_plus_next<<<1, N>>>(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != in[i] * in[i] + in[N + i];
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ lint
//@ repairable
//@ stdout checksum 1786639360
//@ stdout ok
