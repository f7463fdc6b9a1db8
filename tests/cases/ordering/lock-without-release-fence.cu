// A lock is handed on with no fence between the critical section and the unlocking store.
//@ launch --grid 3 --block 1 --arg lock=i32[1]:0 --arg total=i32[1]:0 --print total
//@ stdout total = [6]
__global__ void add(int *lock, int *total) {
  while (atomicCAS(lock, 0, 1) != 0) {}  //~ LABEL was not released through it
  __threadfence();
  *total += blockIdx.x + 1;  //~ ERROR data-race put `__threadfence()` between
#ifdef FIXED
  __threadfence();
#endif
  atomicExch(lock, 0);
}
