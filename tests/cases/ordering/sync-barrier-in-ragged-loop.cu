// A loop with barriers runs once more for some threads than for others, who go on to a different barrier.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int THREADS = 128, N = 300;

__global__ void pair_products(const int *in, int n, int *out) {
  __shared__ int tile[THREADS], sums[THREADS];
  int t = threadIdx.x, acc = 0;
#ifdef FIXED
  int end = (n + THREADS - 1) / THREADS * THREADS;
#else
  int end = n;
#endif
  for (int i = t; i < end; i += THREADS) {
    tile[t] = i < n ? in[i] : 0;
    __syncthreads();  // BUG: barrier-divergence
    acc += tile[t] * tile[t ^ 1];
    __syncthreads();  // BUG: barrier-divergence
  }
  sums[t] = acc;
  __syncthreads();  // BUG: barrier-divergence
  out[t] = sums[THREADS - 1 - t];
}

int main() {
  static int in[N], got[THREADS], want[THREADS];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[THREADS - 1 - i % THREADS] += in[i] * in[i ^ 1];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  pair_products<<<1, THREADS>>>(d_in, N, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < THREADS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 562fa0c0
//@ stdout ok
