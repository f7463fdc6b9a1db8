// The block exits, and so gives up its shared memory, while a bulk store may still be reading it.
//@ launch --block 1 --arg out=i32[4]:0
__global__ void store(int *out) {
  __shared__ int4 staged;
  staged = make_int4(1, 2, 3, 4);
  unsigned from = __cvta_generic_to_shared(&staged);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;" ::"l"(out), "r"(from) : "memory");  //~ WARNING async-hazard before the block exits
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
#ifdef FIXED
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
}
