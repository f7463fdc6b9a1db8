// No fault: five working ways to give cp.async a shared-space destination, none of which deserves an error.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64, WAYS = 5;

template <int WAY> __global__ void reverse_tile(const int *in, int *out) {
    __shared__ int tile[N];
    int t = threadIdx.x;
    // Only the low 24 bits of a generic pointer are the offset in the shared window.
    unsigned long long masked = (unsigned long long)&tile[t] & 0xffffffull;
    if (WAY == 0)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "l"(masked), "l"(in + t) : "memory");
    if (WAY == 1)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "r"((unsigned)masked), "l"(in + t) : "memory");
    if (WAY == 2)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
                     :: "l"(__cvta_generic_to_shared(&tile[t])), "l"(in + t) : "memory");
    if (WAY == 3)
        asm volatile("{ .reg .u64 wide; cvta.to.shared.u64 wide, %0; cp.async.ca.shared.global [wide], [%1], 4; }"
                     :: "l"(&tile[t]), "l"(in + t) : "memory");
    if (WAY == 4)
        asm volatile("{ .reg .u64 wide; .reg .u32 narrow; cvta.to.shared.u64 wide, %0; cvt.u32.u64 narrow, wide;"
                     "  cp.async.ca.shared.global [narrow], [%1], 4; }"
                     :: "l"(&tile[t]), "l"(in + t) : "memory");
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    out[t] = tile[N - 1 - t] + WAY;
}

int main() {
    static int in[WAYS * N], out[WAYS * N];
    for (int i = 0; i < WAYS * N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    reverse_tile<0><<<1, N>>>(d_in + 0 * N, d_out + 0 * N);
    reverse_tile<1><<<1, N>>>(d_in + 1 * N, d_out + 1 * N);
    reverse_tile<2><<<1, N>>>(d_in + 2 * N, d_out + 2 * N);
    reverse_tile<3><<<1, N>>>(d_in + 3 * N, d_out + 3 * N);
    reverse_tile<4><<<1, N>>>(d_in + 4 * N, d_out + 4 * N);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < WAYS * N; i++) {
        bad += out[i] != in[i / N * N + N - 1 - i % N] + i / N;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 3161101216
//@ stdout ok
