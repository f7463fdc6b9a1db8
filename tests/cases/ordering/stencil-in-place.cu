// A block barrier separates the reads from the writes, but each block also reads its neighbour's first element.
//@ launch --grid 4 --block 64 --arg a=i32[257]:1 --arg b=i32[256]:0
__global__ void smooth(int *a, int *b) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = a[i] + a[i + 1];  //~ LABEL thread (63,0,0) of block (0,0,0) reads it
  __syncthreads();
#ifdef FIXED
  b[i] = sum;
#else
  a[i] = sum;  //~ ERROR data-race no barrier spans blocks
#endif
}
