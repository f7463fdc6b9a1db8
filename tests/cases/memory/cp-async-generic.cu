// cp.async is given a generic pointer where its destination must be a shared-space address.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;

__global__ void reverse_tile(const int *in, int *out) {
    __shared__ int tile[N];
    int t = threadIdx.x;
#ifdef FIXED
    size_t slot = __cvta_generic_to_shared(&tile[t]);
#else
    int *slot = &tile[t]; // BUG: address-space
#endif
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "l"(slot), "l"(in + t) : "memory"); // BUG: address-space
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    out[t] = tile[N - 1 - t];
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    reverse_tile<<<1, N>>>(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != in[N - 1 - i];
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 2477698848
//@ stdout ok
