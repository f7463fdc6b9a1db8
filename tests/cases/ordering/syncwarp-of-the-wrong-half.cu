// Each half of a warp synchronises with itself, and then reads what the other half wrote.
//@ launch --block 32 --arg out=i32[32]:0
__global__ void swap(int *out) {
  __shared__ int slot[32];
  int t = threadIdx.x;
  slot[t] = t;
  __syncwarp(0xffffu << (t & 16));
#ifdef FIXED
  out[t] = slot[t ^ 8];
#else
  out[t] = slot[t ^ 16];  //~ ERROR data-race lanes of one warp
#endif
}
