// A loop refills the shared source of a bulk store without waiting until the previous store has read it.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int TILES = 5, THREADS = 128, N = TILES * THREADS;

__global__ void affine(const int *in, int tiles, int *out) {
  __shared__ alignas(16) int staged[THREADS];
  unsigned src = (unsigned)__cvta_generic_to_shared(staged);
  for (int t = 0; t < tiles; ++t) {
    staged[threadIdx.x] = 3 * in[t * THREADS + threadIdx.x] + t;  // BUG: async-hazard
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"  // BUG: async-hazard
                   ::"l"(out + t * THREADS), "r"(src), "n"(THREADS * 4) : "memory");  // BUG: async-hazard
      asm volatile("cp.async.bulk.commit_group;" ::: "memory");
#ifdef FIXED
      asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[i] = 3 * in[i] + i / THREADS;
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  affine<<<1, THREADS>>>(d_in, TILES, d_out);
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

//@ stdout checksum 95436096
//@ stdout ok
