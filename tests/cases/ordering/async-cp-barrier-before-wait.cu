// The block barrier comes before the cp.async wait, so threads read elements whose copies only other threads waited for.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int TILES = 2, SIDE = 16, N = TILES * SIDE * SIDE;

__global__ void transpose(const int *in, int *out) {
  __shared__ int tile[SIDE][SIDE + 1];
  int x = threadIdx.x, y = threadIdx.y, i = (blockIdx.x * SIDE + y) * SIDE + x;
  unsigned dst = (unsigned)__cvta_generic_to_shared(&tile[y][x]);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(dst), "l"(in + i) : "memory");  // BUG: async-hazard
#ifdef FIXED
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
#else
  __syncthreads();
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  out[i] = tile[x][y];  // BUG: async-hazard
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[i] = in[i / (SIDE * SIDE) * SIDE * SIDE + i % SIDE * SIDE + i / SIDE % SIDE];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  transpose<<<TILES, dim3(SIDE, SIDE)>>>(d_in, d_out);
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

//@ stdout checksum ec46a8f9
//@ stdout ok
