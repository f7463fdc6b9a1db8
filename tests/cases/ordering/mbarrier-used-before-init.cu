// One thread initialises an mbarrier, and the others arrive at it with no barrier between.
//@ launch --block 64 --arg out=i32[64]:0
__global__ void meet(int *out) {
  __shared__ unsigned long long bar;
  unsigned at = __cvta_generic_to_shared(&bar);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 64;" ::"r"(at) : "memory");  // BUG: data-race
#ifdef FIXED
  __syncthreads();
#endif
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(at) : "memory");  // BUG: data-race
  out[threadIdx.x] = 1;
}
