// No fault: lanes of the same warps contend for spin locks, which needs each thread to make progress on its own.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int THREADS = 64, BUCKETS = 4;

__global__ void bucket_stats(const int *in, int *out) {
  __shared__ int lock[BUCKETS], count[BUCKETS], sum[BUCKETS];
  int t = threadIdx.x, v = in[t], b = v % BUCKETS;
  if (t < BUCKETS) lock[t] = count[t] = sum[t] = 0;
  __syncthreads();
  while (atomicCAS(&lock[b], 0, 1) != 0) {}
  __threadfence_block();
  count[b] += 1;
  sum[b] += v;
  __threadfence_block();
  atomicExch(&lock[b], 0);
  __syncthreads();
  if (t < BUCKETS) out[t] = count[t], out[BUCKETS + t] = sum[t];
}

int main() {
  static int in[THREADS], got[2 * BUCKETS], want[2 * BUCKETS];
  for (int i = 0; i < THREADS; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < THREADS; ++i) ++want[in[i] % BUCKETS], want[BUCKETS + in[i] % BUCKETS] += in[i];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  bucket_stats<<<1, THREADS>>>(d_in, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < 2 * BUCKETS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum b5399a5e
//@ stdout ok
