// Thread 0 releases a flag for its whole block without waiting for the other threads.
//@ launch --grid 2 --block 64 --arg flag=i32[1]:0 --arg data=i32[128]:0
__global__ void pass(int *flag, int *data) {
  int t = threadIdx.x, seen = 0;
  if (blockIdx.x == 0) {
    data[t] = t + 1;  // BUG: data-race
#ifdef FIXED
    __syncthreads();
#endif
    if (t == 0) asm volatile("st.release.gpu.s32 [%0], 1;" ::"l"(flag) : "memory");
  } else {
    while (t == 0 && !seen) asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
    __syncthreads();
    data[64 + t] = data[t];  // BUG: data-race
  }
}
