// No fault: a producer warp and two consumer warps pass two slots back and forth with bar.arrive and bar.sync in separate branches.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int CONSUMERS = 64, THREADS = 32 + CONSUMERS, TILES = 7, FULL = 1, EMPTY = 3;

__device__ void arrive(int id) { asm volatile("bar.arrive %0, %1;" ::"r"(id), "n"(THREADS) : "memory"); }
__device__ void await(int id) { asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(THREADS) : "memory"); }

__global__ void fold(const int *in, int tiles, int *out) {
  __shared__ int slot[2][CONSUMERS];
  if (threadIdx.x < 32) {
    for (int t = 0; t < tiles; ++t) {
      if (t >= 2) await(EMPTY + t % 2);
      for (int j = threadIdx.x; j < CONSUMERS; j += 32) slot[t % 2][j] = in[t * CONSUMERS + j];
      arrive(FULL + t % 2);
    }
  } else {
    int me = threadIdx.x - 32, acc = 0;
    for (int t = 0; t < tiles; ++t) {
      await(FULL + t % 2);
      acc = 2 * acc + slot[t % 2][me];
      if (t + 2 < tiles) arrive(EMPTY + t % 2);
    }
    out[me] = acc;
  }
}

int main() {
  static int in[TILES * CONSUMERS], got[CONSUMERS], want[CONSUMERS];
  for (int i = 0; i < TILES * CONSUMERS; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < TILES * CONSUMERS; ++i) want[i % CONSUMERS] = 2 * want[i % CONSUMERS] + in[i];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  fold<<<1, THREADS>>>(d_in, TILES, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < CONSUMERS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 3033c205
//@ stdout ok
