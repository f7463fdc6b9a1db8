// The first warp and the other warps wait at two different __syncthreads calls, one in each arm of a branch.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 2, THREADS = 128, N = BLOCKS * THREADS;

// Warp 0 sums the block's values; the other warps subtract that sum from their own squares.
__global__ void centre(const int *in, int *out) {
  __shared__ int total;
  const int *row = in + blockIdx.x * THREADS;
  int t = threadIdx.x, v = 0;
  if (t < 32) {
    for (int j = t; j < THREADS; j += 32) v += row[j];
    v = __reduce_add_sync(0xffffffff, v);
    if (t == 0) total = v;
#ifndef FIXED
    __syncthreads();  // BUG: barrier-divergence
#endif
  } else {
#ifndef FIXED
    __syncthreads();  // BUG: barrier-divergence
    v = row[t] * row[t] - total;
#endif
  }
#ifdef FIXED
  __syncthreads();
  if (t >= 32) v = row[t] * row[t] - total;
#endif
  out[blockIdx.x * THREADS + t] = v;
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  int totals[BLOCKS] = {};
  for (int i = 0; i < N; ++i) totals[i / THREADS] += in[i];
  for (int i = 0; i < N; ++i) want[i] = i % THREADS < 32 ? totals[i / THREADS] : in[i] * in[i] - totals[i / THREADS];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  centre<<<BLOCKS, THREADS>>>(d_in, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < N; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 9719f1fd
//@ stdout ok
