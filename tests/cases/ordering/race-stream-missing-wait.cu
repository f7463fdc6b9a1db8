// A kernel reads what a kernel in another stream writes, and its stream never waits for the recorded event.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 4, THREADS = 64, N = BLOCKS * THREADS;

__global__ void square(const int *in, int *mid) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  mid[i] = in[i] * in[i];  // BUG: data-race
}

__global__ void add_bias(const int *mid, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = mid[i] + 7;  // BUG: data-race
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[i] = in[i] * in[i] + 7;
  int *d_in, *d_out, *d_mid;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMalloc(&d_mid, N * sizeof(int)));
  CHECK(cudaMemset(d_mid, 0, N * sizeof(int)));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  CHECK(cudaDeviceSynchronize());
  cudaStream_t first, second;
  cudaEvent_t squared;
  CHECK(cudaStreamCreate(&first));
  CHECK(cudaStreamCreate(&second));
  CHECK(cudaEventCreateWithFlags(&squared, cudaEventDisableTiming));
  square<<<BLOCKS, THREADS, 0, first>>>(d_in, d_mid);
  CHECK(cudaEventRecord(squared, first));
#ifdef FIXED
  CHECK(cudaStreamWaitEvent(second, squared));
#endif
  add_bias<<<BLOCKS, THREADS, 0, second>>>(d_mid, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaEventDestroy(squared));
  CHECK(cudaStreamDestroy(first));
  CHECK(cudaStreamDestroy(second));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  CHECK(cudaFree(d_mid));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < N; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 920dfd8b
//@ stdout ok
