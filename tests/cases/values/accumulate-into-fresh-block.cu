// A kernel adds into an output that comes straight from cudaMalloc and was never cleared.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64, LAYERS = 3;

__global__ void add_layer(const int *layer, int *total, int weight) {
    total[threadIdx.x] += weight * layer[threadIdx.x]; // BUG: uninit-memory
}

int main() {
    static int in[LAYERS * N], out[N];
    for (int i = 0; i < LAYERS * N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
#ifdef FIXED
    CHECK(cudaMemset(d_out, 0, sizeof out));
#endif
    for (int l = 0; l < LAYERS; l++) add_layer<<<1, N>>>(d_in + l * N, d_out, l + 1);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != in[i] + 2 * in[N + i] + 3 * in[2 * N + i];
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 3029781824
//@ stdout ok
