// The old way to finish a reduction counts on a warp's lanes running in lockstep.
//@ launch --block 32 --arg out=i32[1]:0 --print out
//@ stdout out = [496]
__global__ void sum(int *out) {
  __shared__ volatile int partial[32];
  int t = threadIdx.x;
  partial[t] = t;
  for (int half = 16; half > 0; half /= 2) {
#ifdef FIXED
    __syncwarp();
#endif
    if (t < half) partial[t] += partial[t + half];  //~ WARNING data-race `__syncwarp()`
  }
  if (t == 0) *out = partial[0];
}
