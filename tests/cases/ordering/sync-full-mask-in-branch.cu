// Four lanes shuffle with the full mask while the other 28 lanes it names wait at the block barrier.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 2, WARPS = 4, THREADS = WARPS * 32, N = BLOCKS * THREADS;

__global__ void subtract_sum(const int *in, int *out) {
  __shared__ int partial[WARPS], total;
  int t = threadIdx.x, i = blockIdx.x * THREADS + t, sum = in[i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
  if (t % 32 == 0) partial[t / 32] = sum;
  __syncthreads();
  if (t < WARPS) {
#ifdef FIXED
    const unsigned mask = (1u << WARPS) - 1;
#else
    const unsigned mask = 0xffffffff;
#endif
    sum = partial[t];
    for (int step = WARPS / 2; step > 0; step /= 2) sum += __shfl_xor_sync(mask, sum, step);  // BUG: warp-mask
    if (t == 0) total = sum;
  }
  __syncthreads();
  out[i] = in[i] - total;
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  int totals[BLOCKS] = {};
  for (int i = 0; i < N; ++i) totals[i / THREADS] += in[i];
  for (int i = 0; i < N; ++i) want[i] = in[i] - totals[i / THREADS];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  subtract_sum<<<BLOCKS, THREADS>>>(d_in, d_out);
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

//@ stdout checksum b6e5dbb5
//@ stdout ok
