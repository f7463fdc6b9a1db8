// The next tile is stored over an operand that a `wgmma` in flight may still be reading.
//@ launch --block 128 --arg out=f32[128]:0
__global__ void product(float *out) {
  __shared__ alignas(128) int4 tile[128];
  unsigned long long operand = (__cvta_generic_to_shared(tile) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
  float d[4] = {};
#pragma unroll 1
  for (int round = 0; round < 2; ++round) {
    tile[threadIdx.x] = make_int4(round, 0, 0, 0);  // BUG: async-hazard
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(operand) : "memory");  // BUG: async-hazard
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#ifdef FIXED
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
#endif
  }
#ifndef FIXED
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
#endif
  out[threadIdx.x] = d[0];
}
