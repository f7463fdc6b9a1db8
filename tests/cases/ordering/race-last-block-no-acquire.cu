// The last block to finish reads the other blocks' partial sums with no fence after the counting atomic.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 8, THREADS = 64, N = BLOCKS * THREADS;

__global__ void sum_all(const int *in, int *partial, int *finished, int *out) {
  __shared__ int total;
  __shared__ bool last;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, in[blockIdx.x * THREADS + threadIdx.x]);
  __syncthreads();
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = total;  // BUG: data-race
    __threadfence();
    last = atomicAdd(finished, 1) == BLOCKS - 1;
#ifdef FIXED
    __threadfence();
#endif
  }
  __syncthreads();
  if (last && threadIdx.x < 32) {
    int v = threadIdx.x < BLOCKS ? partial[threadIdx.x] : 0;  // BUG: data-race
    for (int step = 16; step > 0; step /= 2) v += __shfl_xor_sync(0xffffffff, v, step);
    if (threadIdx.x == 0) *out = v;
  }
}

int main() {
  static int in[N], got[1], want[1];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[0] += in[i];
  int *d_in, *d_out, *d_partial, *d_finished;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMalloc(&d_partial, BLOCKS * sizeof(int)));
  CHECK(cudaMemset(d_partial, 0, BLOCKS * sizeof(int)));
  CHECK(cudaMalloc(&d_finished, sizeof(int)));
  CHECK(cudaMemset(d_finished, 0, sizeof(int)));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  sum_all<<<BLOCKS, THREADS>>>(d_in, d_partial, d_finished, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  CHECK(cudaFree(d_partial));
  CHECK(cudaFree(d_finished));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < 1; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 000063ff
//@ stdout ok
