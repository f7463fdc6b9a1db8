// A per-thread array sized for 8 candidates receives 12, and the excess lands in the local array beside it.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 32, K = 12, CLASSES = 16;
#ifdef FIXED
constexpr int MAX_K = 16;
#else
constexpr int MAX_K = 8;
#endif

__global__ void score_candidates(const int *in, int *out, int k) {
    int t = threadIdx.x;
    int candidate[MAX_K];
    int bonus[CLASSES];
    for (int j = 0; j < k; j++) candidate[j] = in[j * N + t]; // BUG: out-of-bounds
    for (int c = 0; c < CLASSES; c++) bonus[c] = c * t;
    int total = 0;
    for (int j = 0; j < k; j++) {
        int c = candidate[(j + t) % k]; // BUG: out-of-bounds
        total += c + bonus[c & (CLASSES - 1)];
    }
    out[t] = total;
}

int main() {
    static int in[K * N], out[N];
    for (int i = 0; i < K * N; i++) in[i] = i * 5 % 37;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    score_candidates<<<1, N>>>(d_in, d_out, K);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        int want = 0;
        for (int j = 0; j < K; j++) want += in[j * N + i] + in[j * N + i] % CLASSES * i;
        bad += out[i] != want;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 2584831889
//@ stdout ok
