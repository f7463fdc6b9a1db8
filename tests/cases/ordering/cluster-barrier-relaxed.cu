// A relaxed arrival at the cluster barrier publishes no stores.
//@ launch --grid 2 --block 32 --arg out=i32[64]:0
__global__ void __cluster_dims__(2, 1, 1) swap(int *out) {
  __shared__ int mine[32];
  mine[threadIdx.x] = blockIdx.x;  // BUG: data-race
#ifdef FIXED
  __cluster_barrier_arrive();
#else
  __cluster_barrier_arrive_relaxed();
#endif
  __cluster_barrier_wait();
  int *theirs = (int *)__cluster_map_shared_rank(mine, blockIdx.x ^ 1);
  out[blockIdx.x * 32 + threadIdx.x] = theirs[threadIdx.x];  // BUG: data-race
  __cluster_barrier_arrive();  // keeps each block alive while the other reads it
  __cluster_barrier_wait();
}
