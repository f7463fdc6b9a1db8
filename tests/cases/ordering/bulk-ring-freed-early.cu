// The consumers of a warp-specialised pipeline free a stage before they have read it.
//@ launch --block 96 --arg in=i32[384]:1 --arg out=i32[64]:0
#include "mbarrier.cuh"

__global__ void sum_tiles(const int *in, int *out) {
  __shared__ alignas(16) int ring[2][64];
  __shared__ Mbarrier full[2], empty[2];
  if (threadIdx.x < 2) init(&full[threadIdx.x], 1), init(&empty[threadIdx.x], 64);
  __syncthreads();
  int sum = 0;
#pragma unroll 1
  for (int tile = 0; tile < 6; ++tile) {
    int stage = tile % 2, parity = tile / 2 % 2;
    if (threadIdx.x == 64) {
      wait(&empty[stage], parity ^ 1);
      expect(&full[stage], 256);
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];" ::"r"(smem(ring[stage])), "l"(in + 64 * tile), "r"(smem(&full[stage])) : "memory");  // BUG: async-hazard
    } else if (threadIdx.x < 64) {
      wait(&full[stage], parity);
#ifndef FIXED
      arrive(&empty[stage]);
#endif
      sum += ring[stage][threadIdx.x];  // BUG: async-hazard
#ifdef FIXED
      arrive(&empty[stage]);
#endif
    }
  }
  if (threadIdx.x < 64) out[threadIdx.x] = sum;
}
