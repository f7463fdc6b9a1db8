// After `wait_group.read` a bulk store's source is free, but its target may not be written yet.
//@ launch --block 1 --arg out=i32[5]:0 --print out
//@ stdout out = [1, 2, 3, 4, 4]
__global__ void store(int *out) {
  __shared__ int4 staged;
  staged = make_int4(1, 2, 3, 4);
  unsigned from = __cvta_generic_to_shared(&staged);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;" ::"l"(out), "r"(from) : "memory");
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
#ifdef FIXED
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
#else
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
  out[4] = out[3];  //~ ERROR async-hazard drop `.read`
}
