// A maximum is kept with a plain load and store. A compare-and-swap loop may take its first guess from a plain load.
//@ launch --grid 2 --block 64 --arg best=f32[1]:0 --print best
__global__ void maximum(float *best) {
  float mine = blockIdx.x * 64 + threadIdx.x;
#ifdef FIXED
  int old = *(int *)best, assumed;
  do {
    assumed = old;
    old = atomicCAS((int *)best, assumed, __float_as_int(fmaxf(mine, __int_as_float(assumed))));
  } while (old != assumed);
#else
  if (mine > *best) atomicExch(best, mine);  //~ ERROR data-race
#endif
}
