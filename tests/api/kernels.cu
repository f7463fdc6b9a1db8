// The device code of the linking tests. It is built into an executable, a library or a module for the driver.
#include <stdio.h>

__constant__ int step = 3;

extern "C" __global__ void count(int *out) { out[threadIdx.x] = threadIdx.x * step; }

// With more than 4 threads, the kernel writes past the end.
extern "C" void run(int threads) {
  int *out, last = 0;
  cudaMalloc(&out, 4 * sizeof(int));
  count<<<1, threads>>>(out);
  cudaMemcpy(&last, out + 3, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(out);
  printf("last %d\n", last);
}
