// The epilogue reads the wgmma accumulators after commit_group but before wait_group.
#include <cuda_fp16.h>
#include <stdint.h>
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int M = 64, N = 8, K = 16;

// K-major without swizzle: 8x8 core matrices, 128 bytes apart along K and 256 bytes apart along the rows.
__device__ int slot(int row, int k) { return row / 8 * 128 + k / 8 * 64 + row % 8 * 8 + k % 8; }
__device__ uint64_t descriptor(const void *tile) {
  return (__cvta_generic_to_shared(tile) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
}

__global__ void gemm(const int *a, const int *b, int *c) {
  __shared__ alignas(128) __half as[M * K], bs[N * K];
  int t = threadIdx.x;
  for (int i = t; i < M * K; i += 128) as[slot(i / K, i % K)] = __int2half_rn(a[i]);
  bs[slot(t / K, t % K)] = __int2half_rn(b[t]);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  float d[4];
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 0, 1, 1, 0, 0;"  // BUG: async-hazard
               : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]) : "l"(descriptor(as)), "l"(descriptor(bs)) : "memory");  // BUG: async-hazard
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#ifdef FIXED
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
#endif
  int row = t / 32 * 16 + t % 32 / 4, col = t % 4 * 2;
  for (int i = 0; i < 4; ++i) c[(row + i / 2 * 8) * N + col + i % 2] = (int)d[i];  // BUG: async-hazard
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

int main() {
  static int in[(M + N) * K], got[M * N], want[M * N];
  for (int i = 0; i < (M + N) * K; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < M * N; ++i)
    for (int k = 0; k < K; ++k) want[i] += in[i / N * K + k] * in[(M + i % N) * K + k];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  gemm<<<1, 128>>>(d_in, d_in + M * K, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < M * N; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 8913cbba
//@ stdout ok
