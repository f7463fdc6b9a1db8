// A three-stage cp.async pipeline stops committing groups at its tail, so wait_group 1 leaves the last tile in flight.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int STAGES = 3, TILES = 7, THREADS = 64, TILE = 4 * THREADS;

__device__ void fetch(int *stage, const int *tile) {
  unsigned dst = (unsigned)__cvta_generic_to_shared(stage + 4 * threadIdx.x);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(dst), "l"(tile + 4 * threadIdx.x) : "memory");  // BUG: async-hazard
  asm volatile("cp.async.commit_group;" ::: "memory");
}

__global__ void strided_sums(const int *in, int tiles, int *out) {
  __shared__ alignas(16) int ring[STAGES][TILE];
  for (int t = 0; t < STAGES - 1; ++t) fetch(ring[t], in + t * TILE);
  int acc = 0;
  for (int t = 0; t < tiles; ++t) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
    int ahead = t + STAGES - 1;
    if (ahead < tiles) fetch(ring[ahead % STAGES], in + ahead * TILE);  // BUG: async-hazard
#ifdef FIXED
    else asm volatile("cp.async.commit_group;" ::: "memory");  // an empty group keeps the count right
#endif
    for (int j = threadIdx.x; j < TILE; j += THREADS) acc += ring[t % STAGES][j];  // BUG: async-hazard
  }
  out[threadIdx.x] = acc;
}

int main() {
  static int in[TILES * TILE], got[THREADS], want[THREADS];
  for (int i = 0; i < TILES * TILE; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < TILES * TILE; ++i) want[i % THREADS] += in[i];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  strided_sums<<<1, THREADS>>>(d_in, TILES, d_out);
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

//@ stdout checksum a093ab78
//@ stdout ok
