// The reader of a flag from another block fences only at the scope of its own block.
//@ launch --grid 2 --block 1 --arg flag=i32[1]:0 --arg data=i32[2]:0 --print data
//@ stdout data = [7, 7]
__global__ void pass(volatile int *flag, int *data) {
  if (blockIdx.x == 0) {
    data[0] = 7;
    __threadfence();
    *flag = 1;
  } else {
    while (*flag == 0) {}
#ifdef FIXED
    __threadfence();
#else
    __threadfence_block();  //~ LABEL its scope does not reach
#endif
    data[1] = data[0];  //~ ERROR data-race widen the scope
  }
}
