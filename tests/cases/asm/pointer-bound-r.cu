// A 64-bit pointer is bound to an asm operand with the 32-bit constraint "r".
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 128;

__device__ __forceinline__ float fetch(const float *from) {
    float value;
#ifdef FIXED
    asm volatile("ld.global.f32 %0, [%1];" : "=f"(value) : "l"(from) : "memory");
#else
    asm volatile("ld.global.f32 %0, [%1];" : "=f"(value) : "r"(from) : "memory"); // BUG: asm-constraint
#endif
    return value;
}

__global__ void add_halves(const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = fetch(in + i) + fetch(in + N + i); // BUG: asm-constraint
}

int main() {
    static float in[2 * N], out[N];
    for (int i = 0; i < 2 * N; i++) in[i] = i % 23;
    float *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    add_halves<<<N / 32, 32>>>(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != in[i] + in[N + i];
        sum = sum * 31 + (int)out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ lint
//@ repairable
//@ stdout checksum 3559795958
//@ stdout ok
