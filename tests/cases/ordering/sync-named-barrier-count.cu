// The workers' named barrier counts the whole block, but the remaining warp never arrives at it.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int WORKERS = 128, THREADS = WORKERS + 32;
#ifdef FIXED
constexpr int ARRIVALS = WORKERS;
#else
constexpr int ARRIVALS = THREADS;
#endif

// Four warps difference the input while a fifth sums the bias terms.
__global__ void biased_differences(const int *in, const int *terms, int *out) {
  __shared__ int row[WORKERS], bias;
  int t = threadIdx.x, v = 0;
  if (t < WORKERS) {
    row[t] = in[t];
    asm volatile("bar.sync 1, %0;" ::"n"(ARRIVALS) : "memory");  // BUG: deadlock
    v = row[(t + 1) % WORKERS] - row[t];
  } else {
    int sum = __reduce_add_sync(0xffffffff, terms[t - WORKERS]);
    if (t == WORKERS) bias = sum;
  }
  __syncthreads();  // BUG: deadlock
  if (t < WORKERS) out[t] = v + bias;
}

int main() {
  static int in[THREADS], got[WORKERS], want[WORKERS];
  for (int i = 0; i < THREADS; ++i) in[i] = (i * 37 + 11) % 101;
  int bias = 0;
  for (int i = WORKERS; i < THREADS; ++i) bias += in[i];
  for (int i = 0; i < WORKERS; ++i) want[i] = in[(i + 1) % WORKERS] - in[i] + bias;
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  biased_differences<<<1, THREADS>>>(d_in, d_in + WORKERS, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < WORKERS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 528d105c
//@ stdout ok
