// The path that finds nothing to repair returns without freeing its temporary counter.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;

__global__ void copy_and_count_negative(const int *in, int *out, int *count) {
    int value = out[threadIdx.x] = in[threadIdx.x];
    if (value < 0) atomicAdd(count, 1);
}

__global__ void make_positive(int *data) { data[threadIdx.x] = abs(data[threadIdx.x]); }

static void copy_magnitudes(const int *d_in, int *d_out) {
    int *d_count, count;
    CHECK(cudaMalloc(&d_count, sizeof count)); // BUG: leak
    CHECK(cudaMemset(d_count, 0, sizeof count));
    copy_and_count_negative<<<1, N>>>(d_in, d_out, d_count);
    CHECK(cudaMemcpy(&count, d_count, sizeof count, cudaMemcpyDeviceToHost));
#ifdef FIXED
    if (count != 0) make_positive<<<1, N>>>(d_out);
#else
    if (count == 0) return; // BUG: leak
    make_positive<<<1, N>>>(d_out);
#endif
    CHECK(cudaFree(d_count));
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 7 + 3;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    copy_magnitudes(d_in, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != abs(in[i]);
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 3213872352
//@ stdout ok
