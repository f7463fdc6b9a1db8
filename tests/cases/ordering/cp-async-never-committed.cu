// `wait_group` waits only for groups, and the copy is in none.
//@ launch --block 32 --arg in=i32[32]:3 --arg out=i32[32]:0
__global__ void copy(const int *in, int *out) {
  __shared__ int tile[32];
  unsigned to = __cvta_generic_to_shared(tile + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(in + threadIdx.x) : "memory");
#ifdef FIXED
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
  asm volatile("cp.async.wait_group 0;" ::: "memory");  //~ LABEL the copy is in none
  out[threadIdx.x] = tile[threadIdx.x];  //~ ERROR async-hazard put `cp.async.commit_group` after
}
