// The last stage of a block sum adds all 32 shared slots although only three warps wrote one.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int THREADS = 96, BLOCKS = 4;

__device__ int warp_sum(int value) {
    for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(0xffffffffu, value, d);
    return value;
}

__global__ void block_sum(const int *in, int *out) {
    __shared__ int partial[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int value = warp_sum(in[blockIdx.x * blockDim.x + threadIdx.x]);
    if (lane == 0) partial[warp] = value;
    __syncthreads();
    if (warp != 0) return;
#ifdef FIXED
    value = lane < blockDim.x / 32 ? partial[lane] : 0;
#else
    value = partial[lane]; // BUG: uninit-memory
#endif
    value = warp_sum(value);
    if (lane == 0) out[blockIdx.x] = value; // BUG: uninit-memory
}

int main() {
    static int in[BLOCKS * THREADS], out[BLOCKS];
    for (int i = 0; i < BLOCKS * THREADS; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    block_sum<<<BLOCKS, THREADS>>>(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < BLOCKS; i++) {
        int want = 0;
        for (int j = 0; j < THREADS; j++) want += in[i * THREADS + j];
        bad += out[i] != want;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 1057680384
//@ stdout ok
