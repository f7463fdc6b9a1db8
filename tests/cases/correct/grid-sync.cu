// No fault: a cooperative launch steps a stencil between two buffers, with a grid-wide barrier between the steps.
#include <cooperative_groups.h>
#include <stdio.h>
#include <string.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 4, THREADS = 64, N = BLOCKS * THREADS, STEPS = 3;

__global__ void diffuse(int *from, int *to) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  int i = blockIdx.x * THREADS + threadIdx.x;
  for (int s = 0; s < STEPS; ++s) {
    to[i] = from[(i + N - 1) % N] + 2 * from[i] + from[(i + 1) % N];
    grid.sync();
    int *written = to;
    to = from;
    from = written;
  }
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  memcpy(want, in, sizeof in);
  for (int s = 0; s < STEPS; ++s) {
    int old[N];
    memcpy(old, want, sizeof old);
    for (int i = 0; i < N; ++i) want[i] = old[(i + N - 1) % N] + 2 * old[i] + old[(i + 1) % N];
  }
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  void *args[] = {&d_in, &d_out};  // an odd number of steps leaves the result in d_out
  CHECK(cudaLaunchCooperativeKernel((void *)diffuse, BLOCKS, THREADS, args));
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < N; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 36fea000
//@ stdout ok
