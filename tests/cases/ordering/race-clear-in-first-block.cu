// Block 0 clears the output while other blocks already add to it, as if __syncthreads spanned the grid.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 4, ROWS = 32, COLS = 64;

__global__ void column_sums(const int *in, int *out, bool clear_first) {
  if (clear_first) {
    if (blockIdx.x == 0) out[threadIdx.x] = 0;  // BUG: data-race
    __syncthreads();
  }
  int acc = 0;
  for (int row = blockIdx.x; row < ROWS; row += gridDim.x) acc += in[row * COLS + threadIdx.x];
  atomicAdd(&out[threadIdx.x], acc);  // BUG: data-race
}

int main() {
  static int in[ROWS * COLS], got[COLS], want[COLS];
  for (int i = 0; i < ROWS * COLS; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < ROWS * COLS; ++i) want[i % COLS] += in[i];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  CHECK(cudaMemset(d_out, 1, sizeof got));
#ifdef FIXED
  CHECK(cudaMemset(d_out, 0, sizeof got));
  column_sums<<<BLOCKS, COLS>>>(d_in, d_out, false);
#else
  column_sums<<<BLOCKS, COLS>>>(d_in, d_out, true);
#endif
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < COLS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 3bd6a7c8
//@ stdout ok
