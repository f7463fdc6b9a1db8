// Blocks that all store the same value get a note. Different values are a race.
//@ launch --grid 8 --block 1 --arg found=i32[1]:0 --arg finder=i32[1]:0
__global__ void any(int *found, int *finder) {
  *found = 1;  //~ NOTE data-race the same value
#ifdef FIXED
  atomicMax(finder, blockIdx.x / 7);
#else
  *finder = blockIdx.x / 7;  //~ ERROR data-race different blocks
#endif
}
