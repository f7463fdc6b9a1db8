// The semaphore that orders the blocks keeps its final value, so every block of the second launch spins for ever.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 3, THREADS = 32, LAUNCHES = 2, N = LAUNCHES * BLOCKS * THREADS;

// Folds the rows into the output in a fixed order; rows are handed out as blocks start.
__global__ void ordered_fold(const int *rows, unsigned *tickets, int *turn, int *out) {
  __shared__ int row;
  if (threadIdx.x == 0) {
    int mine = atomicInc(tickets, BLOCKS - 1), now = -1;
    while (now != mine)  // BUG: deadlock
      asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(now) : "l"(turn) : "memory");  // BUG: deadlock
    row = mine;
  }
  __syncthreads();
  out[threadIdx.x] = 3 * out[threadIdx.x] + rows[row * THREADS + threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) {
#ifdef FIXED
    int next = (row + 1) % BLOCKS;
#else
    int next = row + 1;
#endif
    asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(turn), "r"(next) : "memory");
  }
}

int main() {
  static int in[N], got[THREADS], want[THREADS];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[i % THREADS] = 3 * want[i % THREADS] + in[i];
  int *d_in, *d_out, *d_state;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMalloc(&d_state, 2 * sizeof(int)));
  CHECK(cudaMemset(d_state, 0, 2 * sizeof(int)));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  CHECK(cudaMemset(d_out, 0, sizeof got));
  for (int l = 0; l < LAUNCHES; ++l)
    ordered_fold<<<BLOCKS, THREADS>>>(d_in + l * BLOCKS * THREADS, (unsigned *)d_state, d_state + 1, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  CHECK(cudaFree(d_state));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < THREADS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum f73bcaa7
//@ stdout ok
