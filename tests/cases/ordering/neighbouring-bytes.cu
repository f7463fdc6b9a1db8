// Threads may share a word as long as each has its own bytes.
//@ launch --block 64 --arg out=u8[64]:0
__global__ void reverse(unsigned char *out) {
  __shared__ unsigned char bytes[64];
  int t = threadIdx.x;
#ifdef FIXED
  bytes[t * 33 % 64] = t;
#else
  bytes[t * 33 % 63] = t;  //~ ERROR data-race give each thread its own element
#endif
  __syncthreads();
  out[t] = bytes[t / 22 * 3];
}
