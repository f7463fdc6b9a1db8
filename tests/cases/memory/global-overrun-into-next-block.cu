// A scratch buffer of 64-bit squares is sized for 32-bit ones, so its second half lies in the next cudaMalloc block.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 128;

__global__ void square(const int *in, long long *squares) {
    squares[threadIdx.x] = (long long)in[threadIdx.x] * in[threadIdx.x]; // BUG: out-of-bounds
}

__global__ void add_bias(const long long *squares, const int *bias, int *out) {
    out[threadIdx.x] = (int)(squares[threadIdx.x] >> 4) + bias[threadIdx.x]; // BUG: out-of-bounds
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 7 + 3;
    long long *d_squares;
    int *d_bias;
#ifdef FIXED
    CHECK(cudaMalloc(&d_squares, N * sizeof(long long)));
#else
    CHECK(cudaMalloc(&d_squares, N * sizeof(int))); // BUG: out-of-bounds
#endif
    CHECK(cudaMalloc(&d_bias, N * sizeof(int)));
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(d_bias, in, sizeof in, cudaMemcpyHostToDevice));
    square<<<1, N>>>(d_in, d_squares);
    add_bias<<<1, N>>>(d_squares, d_bias, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_squares));
    CHECK(cudaFree(d_bias));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != (in[i] * in[i] >> 4) + in[i];
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 1177020336
//@ stdout ok
