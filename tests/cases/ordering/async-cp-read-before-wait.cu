// Scales fetched with cp.async are read after a block barrier but before any wait for the copy.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int ROWS = 2, COLS = 128;

__device__ unsigned smem(const void *p) { return (unsigned)__cvta_generic_to_shared(p); }

__global__ void scale_and_shift(const int *x, const int *scales, const int *shifts, int *out) {
  __shared__ alignas(16) int scale[COLS], shift[COLS];
  int t = threadIdx.x, i = blockIdx.x * COLS + t;
  if (t < COLS / 4)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(smem(&scale[4 * t])), "l"(scales + 4 * t) : "memory");  // BUG: async-hazard
  asm volatile("cp.async.commit_group;" ::: "memory");
#ifdef FIXED
  asm volatile("cp.async.wait_group 0;" ::: "memory");
#endif
  __syncthreads();
  int y = x[i] * scale[t];  // BUG: async-hazard
  if (t < COLS / 4)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(smem(&shift[4 * t])), "l"(shifts + 4 * t) : "memory");
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  out[i] = y + shift[t];
}

int main() {
  static int in[(ROWS + 2) * COLS], got[ROWS * COLS], want[ROWS * COLS];
  for (int i = 0; i < (ROWS + 2) * COLS; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < ROWS * COLS; ++i) want[i] = in[2 * COLS + i] * in[i % COLS] + in[COLS + i % COLS];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  scale_and_shift<<<ROWS, COLS>>>(d_in + 2 * COLS, d_in, d_in + COLS, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < ROWS * COLS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum f6675c49
//@ stdout ok
