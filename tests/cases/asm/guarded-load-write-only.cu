// A predicated load binds its result with "=r" instead of "+r", so the default set before it is thrown away.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int COUNT = 45, N = 64;

__device__ __forceinline__ int load_or(const int *from, bool wanted, int fallback) {
    int value = fallback;
    asm volatile("{ .reg .pred go; setp.ne.s32 go, %2, 0; @go ld.global.s32 %0, [%1]; }" // BUG: asm-constraint
#ifdef FIXED
                 : "+r"(value)
#else
                 : "=r"(value) // BUG: asm-constraint
#endif
                 : "l"(from), "r"((int)wanted) : "memory"); // BUG: asm-constraint
    return value;
}

__global__ void pad_row(const int *in, int *out, int count) {
    int t = threadIdx.x;
    out[t] = load_or(in + t, t < count, -1); //~ WARNING uninit-register
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    pad_row<<<1, N>>>(d_in, d_out, COUNT);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != (i < COUNT ? in[i] : -1);
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ lint
//@ repairable
//@ stdout checksum 1708744290
//@ stdout ok
