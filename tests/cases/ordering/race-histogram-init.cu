// Warps add atomically to a shared histogram that other warps may not have cleared yet.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 2, THREADS = 128, N = 1000, BINS = 36;

__global__ void histogram(const int *in, int n, int *out) {
  __shared__ int bins[BINS];
  if (threadIdx.x < BINS) bins[threadIdx.x] = 0;  // BUG: data-race
#ifdef FIXED
  __syncthreads();
#endif
  for (int i = blockIdx.x * THREADS + threadIdx.x; i < n; i += BLOCKS * THREADS)
    atomicAdd(&bins[in[i] % BINS], 1);  // BUG: data-race
  __syncthreads();
  if (threadIdx.x < BINS) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

int main() {
  static int in[N], got[BINS], want[BINS];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) ++want[in[i] % BINS];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  CHECK(cudaMemset(d_out, 0, sizeof got));
  histogram<<<BLOCKS, THREADS>>>(d_in, N, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < BINS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 0077c556
//@ stdout ok
