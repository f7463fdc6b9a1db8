// The producer warp arrives at the barrier before it has written.
//@ launch --block 64 --arg out=i32[32]:0
__global__ void hand_over(int *out) {
  __shared__ int slot[32];
  int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) {
#ifndef FIXED
    asm volatile("bar.arrive 1, 64;" ::: "memory");
#endif
    slot[lane] = lane;  // BUG: data-race
#ifdef FIXED
    asm volatile("bar.arrive 1, 64;" ::: "memory");
#endif
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[lane] = slot[lane];  // BUG: data-race
  }
}
