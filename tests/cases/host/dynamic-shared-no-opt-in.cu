// A launch asks for 64 KiB of dynamic shared memory without raising the 48 KiB limit, fails, and nobody checks.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 128, TABLE = 16384;

__global__ void look_up_cubes(const int *keys, int *out) {
    extern __shared__ int table[];
    for (int j = threadIdx.x; j < TABLE; j += blockDim.x) table[j] = j % 100 * (j % 100) * (j % 100);
    __syncthreads();
    out[threadIdx.x] = table[keys[threadIdx.x]];
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 127;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(d_out, 0, sizeof out));
#ifdef FIXED
    CHECK(cudaFuncSetAttribute(look_up_cubes, cudaFuncAttributeMaxDynamicSharedMemorySize, TABLE * sizeof(int)));
#endif
    look_up_cubes<<<1, N, TABLE * sizeof(int)>>>(d_in, d_out); // BUG: api-error
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != in[i] % 100 * (in[i] % 100) * (in[i] % 100);
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 3833415336
//@ stdout ok
