// A double-buffered loop starts the next cp.async into a stage that slower warps are still reading.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int TILES = 6, THREADS = 128, TAPS = 4;

__device__ void fetch(int *stage, const int *tile) {
  unsigned dst = (unsigned)__cvta_generic_to_shared(stage + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(dst), "l"(tile + threadIdx.x) : "memory");  // BUG: async-hazard
}

__global__ void circular_filter(const int *in, int tiles, int *out) {
  __shared__ int stage[2][THREADS];
  fetch(stage[0], in);
  asm volatile("cp.async.commit_group;" ::: "memory");
  int acc = 0;
  for (int t = 0; t < tiles; ++t) {
    if (t + 1 < tiles) fetch(stage[(t + 1) % 2], in + (t + 1) * THREADS);  // BUG: async-hazard
    asm volatile("cp.async.commit_group;" ::: "memory");
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    for (int k = 0; k < TAPS; ++k) acc += (k + 1) * stage[t % 2][(threadIdx.x + 33 * k) % THREADS];  // BUG: async-hazard
#ifdef FIXED
    __syncthreads();
#endif
  }
  out[threadIdx.x] = acc;
}

int main() {
  static int in[TILES * THREADS], got[THREADS], want[THREADS];
  for (int i = 0; i < TILES * THREADS; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < TILES * THREADS; ++i)
    for (int k = 0; k < TAPS; ++k) want[i % THREADS] += (k + 1) * in[i / THREADS * THREADS + (i + 33 * k) % THREADS];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  circular_filter<<<1, THREADS>>>(d_in, TILES, d_out);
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

//@ stdout checksum bdb07b78
//@ stdout ok
