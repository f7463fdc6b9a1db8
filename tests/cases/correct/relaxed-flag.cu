// No fault: many threads store the same value to a shared and a global flag, all through relaxed atomics of sufficient scope.
#include <cuda/atomic>
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 4, THREADS = 96, N = BLOCKS * THREADS, LIMIT = 150;

// out[b] says whether block b saw a value over the limit, out[BLOCKS] whether any block did.
__global__ void find_overflow(const int *in, int *out) {
  __shared__ int seen;
  if (threadIdx.x == 0) seen = 0;
  __syncthreads();
  if (in[blockIdx.x * THREADS + threadIdx.x] > LIMIT) {
    cuda::atomic_ref<int, cuda::thread_scope_block>(seen).store(1, cuda::memory_order_relaxed);
    cuda::atomic_ref<int, cuda::thread_scope_device>(out[BLOCKS]).store(1, cuda::memory_order_relaxed);
  }
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = seen;
}

int main() {
  static int in[N], got[BLOCKS + 1], want[BLOCKS + 1];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101 + i / THREADS % 2 * 100;
  for (int i = 0; i < N; ++i)
    if (in[i] > LIMIT) want[i / THREADS] = want[BLOCKS] = 1;
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  CHECK(cudaMemset(d_out, 0, sizeof got));
  find_overflow<<<BLOCKS, THREADS>>>(d_in, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < BLOCKS + 1; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 0000747f
//@ stdout ok
