// A block reads the total although others may still add to it. The last one knows the total, and may even reset the counter.
//@ launch --grid 4 --block 1 --arg count=i32[1]:0 --arg out=i32[1]:0
__global__ void count_blocks(int *count, int *out) {
#ifdef FIXED
  if (atomicAdd(count, 1) == gridDim.x - 1) *out = gridDim.x, *count = 0;
#else
  if (atomicAdd(count, 1) == 0) *out = __ldcg(count);  //~ ERROR data-race different blocks
#endif
}
