// A 6-bit key indexes a 32-entry shared histogram, so half the counts land in the shared array next to it.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int THREADS = 128, BINS = 32;
#ifdef FIXED
constexpr int KEY_MASK = 31;
#else
constexpr int KEY_MASK = 63;
#endif

__global__ void weighted_histogram(const int *keys, int *out) {
    __shared__ int counts[BINS];
    __shared__ int weights[BINS];
    int t = threadIdx.x;
    if (t < BINS) {
        counts[t] = 0;
        weights[t] = t + 1;
    }
    __syncthreads();
    atomicAdd(&counts[keys[t] & KEY_MASK], 1); // BUG: out-of-bounds
    __syncthreads();
    if (t < BINS) out[t] = counts[t] * weights[BINS - 1 - t];
}

int main() {
    static int in[THREADS], out[BINS];
    for (int i = 0; i < THREADS; i++) in[i] = i * i / 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    weighted_histogram<<<1, THREADS>>>(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < BINS; i++) {
        int want = 0;
        for (int j = 0; j < THREADS; j++) want += in[j] % BINS == i ? BINS - i : 0;
        bad += out[i] != want;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 3790017087
//@ stdout ok
