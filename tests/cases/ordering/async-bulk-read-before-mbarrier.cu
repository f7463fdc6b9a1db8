// Two bulk copies complete on separate mbarriers, and the second buffer is read after waiting for the first only.
#include <stdint.h>
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int N = 128, BYTES = N * sizeof(int);

__device__ unsigned smem(const void *p) { return (unsigned)__cvta_generic_to_shared(p); }

__device__ void wait_phase(uint64_t *bar, unsigned parity) {
  unsigned done = 0;
  while (!done)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(smem(bar)), "r"(parity) : "memory");
}

__device__ void load(int *dst, const int *src, uint64_t *bar) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(smem(bar)), "n"(BYTES) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"  // BUG: async-hazard
               ::"r"(smem(dst)), "l"(src), "n"(BYTES), "r"(smem(bar)) : "memory");  // BUG: async-hazard
}

__global__ void dequantise(const int *values, const int *scales, int *out) {
  __shared__ alignas(16) int value[N], scale[N];
  __shared__ uint64_t full[2];
  int t = threadIdx.x;
  if (t == 0) {
    for (int b = 0; b < 2; ++b) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(smem(&full[b])) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  if (t == 0) {
    load(value, values, &full[0]);
    load(scale, scales, &full[1]);  // BUG: async-hazard
  }
  wait_phase(&full[0], 0);
#ifdef FIXED
  wait_phase(&full[1], 0);
#endif
  out[t] = value[t] * scale[t];  // BUG: async-hazard
  wait_phase(&full[1], 0);
  out[N + t] = scale[N - 1 - t];
}

int main() {
  static int in[2 * N], got[2 * N], want[2 * N];
  for (int i = 0; i < 2 * N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[i] = in[i] * in[N + i], want[N + i] = in[2 * N - 1 - i];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  dequantise<<<1, N>>>(d_in, d_in + N, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < 2 * N; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 68d47ea3
//@ stdout ok
