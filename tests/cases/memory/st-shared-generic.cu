// A 128-bit st.shared wrapper is handed the generic address of a shared array.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int THREADS = 32, N = 4 * THREADS;

__device__ __forceinline__ void put_quad(int4 *where, int4 q) {
#ifdef FIXED
    size_t address = __cvta_generic_to_shared(where);
#else
    int4 *address = where; // BUG: address-space
#endif
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" // BUG: address-space
                 :: "l"(address), "r"(q.x), "r"(q.y), "r"(q.z), "r"(q.w) : "memory"); // BUG: address-space
}

__global__ void rotate_quads(const int4 *in, int4 *out) {
    __shared__ int4 stage[THREADS];
    int t = threadIdx.x;
    put_quad(&stage[t], in[t]); // BUG: address-space
    __syncthreads();
    out[t] = stage[(t + 1) % THREADS];
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    rotate_quads<<<1, THREADS>>>((const int4 *)d_in, (int4 *)d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != in[(i + 4) % N];
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 686266816
//@ stdout ok
