// Every thread counts itself, and the last one reads what the others wrote. Relaxed atomics publish nothing.
//@ launch --grid 3 --block 64 --arg count=i32[1]:0 --arg data=i32[192]:0 --arg out=i32[1]:0 --print out
//@ stdout out = [18336]
__global__ void sum(int *count, int *data, int *out) {
  int i = blockIdx.x * 64 + threadIdx.x, before;
  data[i] = i;  // BUG: data-race
#ifdef FIXED
  asm volatile("atom.acq_rel.gpu.add.s32 %0, [%1], 1;" : "=r"(before) : "l"(count) : "memory");
#else
  asm volatile("atom.relaxed.gpu.add.s32 %0, [%1], 1;" : "=r"(before) : "l"(count) : "memory");
#endif
  for (int j = 0; before == 191 && j < 192; ++j) *out += data[j];  // BUG: data-race
}
