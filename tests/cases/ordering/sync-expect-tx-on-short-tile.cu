// The mbarrier expects a whole tile of bytes although the last bulk copy is shorter, so its phase never completes.
#include <stdint.h>
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int TILE = 128, N = 2 * TILE + 40, BLOCKS = (N + TILE - 1) / TILE;

__device__ unsigned smem(const void *p) { return (unsigned)__cvta_generic_to_shared(p); }

__device__ void wait_phase(uint64_t *bar, unsigned parity) {
  unsigned done = 0;
  while (!done)  // BUG: deadlock
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"  // BUG: deadlock
                 : "=r"(done) : "r"(smem(bar)), "r"(parity) : "memory");  // BUG: deadlock
}

__global__ void reverse_tiles(const int *in, int n, int *out) {
  __shared__ alignas(16) int tile[TILE];
  __shared__ uint64_t full;
  int t = threadIdx.x, base = blockIdx.x * TILE, count = min(TILE, n - base);
  if (t == 0) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(smem(&full)) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  if (t == 0) {
#ifdef FIXED
    int expected = count * 4;
#else
    int expected = TILE * 4;
#endif
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(smem(&full)), "r"(expected) : "memory");  // BUG: deadlock
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(smem(tile)), "l"(in + base), "r"(count * 4), "r"(smem(&full)) : "memory");
  }
  wait_phase(&full, 0);  // BUG: deadlock
  if (t < count) out[base + t] = tile[count - 1 - t];
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) {
    int base = i / TILE * TILE, end = base + TILE < N ? base + TILE : N;
    want[i] = in[end - 1 - (i - base)];
  }
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  reverse_tiles<<<BLOCKS, TILE>>>(d_in, N, d_out);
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

//@ stdout checksum 38f4980a
//@ stdout ok
