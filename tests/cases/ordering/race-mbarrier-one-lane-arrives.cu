// A whole warp fills a shared table but only lane 0 arrives on the mbarrier, which publishes none of the other lanes' stores.
#include <stdint.h>
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int WORKERS = 64, TABLE = 32;

__device__ unsigned smem(const void *p) { return (unsigned)__cvta_generic_to_shared(p); }

__device__ void wait_phase(uint64_t *bar, unsigned parity) {
  unsigned done = 0;
  while (!done)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(smem(bar)), "r"(parity) : "memory");
}

__global__ void weigh(const int *weights, const int *x, int *out) {
  __shared__ int table[TABLE];
  __shared__ uint64_t loaded;
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(smem(&loaded)) : "memory");
  __syncthreads();
  if (threadIdx.x < 32) {
    table[threadIdx.x] = weights[threadIdx.x] + 1;  // BUG: data-race
#ifdef FIXED
    __syncwarp();
#endif
    if (threadIdx.x == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(smem(&loaded)) : "memory");
  } else {
    int i = threadIdx.x - 32;
    wait_phase(&loaded, 0);
    out[i] = x[i] * table[i % TABLE];  // BUG: data-race
  }
}

int main() {
  static int in[TABLE + WORKERS], got[WORKERS], want[WORKERS];
  for (int i = 0; i < TABLE + WORKERS; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < WORKERS; ++i) want[i] = in[TABLE + i] * (in[i % TABLE] + 1);
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  weigh<<<1, 32 + WORKERS>>>(d_in, d_in + TABLE, d_out);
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

//@ stdout checksum ac9f2d90
//@ stdout ok
