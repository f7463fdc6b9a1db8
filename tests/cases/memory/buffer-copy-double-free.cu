// An owning buffer is passed by value, so the copy and the original both cudaFree the same block.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;

struct DeviceBuffer {
    int *data;
    DeviceBuffer() { CHECK(cudaMalloc(&data, N * sizeof(int))); }
    ~DeviceBuffer() { cudaFree(data); } // BUG: invalid-free
};

__global__ void triangular_numbers(int *out) {
    out[threadIdx.x] = threadIdx.x * (threadIdx.x + 1) / 2;
}

#ifdef FIXED
static void download(const DeviceBuffer &buffer, int *to) {
#else
static void download(DeviceBuffer buffer, int *to) {
#endif
    CHECK(cudaMemcpy(to, buffer.data, N * sizeof(int), cudaMemcpyDeviceToHost));
}

int main() {
    static int out[N];
    {
        DeviceBuffer buffer;
        triangular_numbers<<<1, N>>>(buffer.data);
        CHECK(cudaGetLastError());
        download(buffer, out);
    } // BUG: invalid-free
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != i * (i + 1) / 2;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 3948413440
//@ stdout ok
