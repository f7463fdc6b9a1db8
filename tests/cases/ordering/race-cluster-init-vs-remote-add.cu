// A block adds to its cluster peer's shared bins after only a block barrier, so the peer may still be clearing them.
#include <cooperative_groups.h>
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int THREADS = 64, N = 2 * THREADS, HALF = 16;

// The histogram is split over the shared memory of the two blocks of one cluster.
__global__ void __cluster_dims__(2, 1, 1) histogram(const int *in, int *out) {
  __shared__ int bins[HALF];
  cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
  cluster.sync();  // both blocks have started
  if (threadIdx.x < HALF) bins[threadIdx.x] = 0;  // BUG: data-race
#ifdef FIXED
  cluster.sync();
#else
  __syncthreads();
#endif
  int bin = in[blockIdx.x * THREADS + threadIdx.x] % (2 * HALF);
  int *owner = cluster.map_shared_rank(&bins[0], bin / HALF);
  atomicAdd(&owner[bin % HALF], 1);  // BUG: data-race
  cluster.sync();
  if (threadIdx.x < HALF) out[blockIdx.x * HALF + threadIdx.x] = bins[threadIdx.x];
}

int main() {
  static int in[N], got[2 * HALF], want[2 * HALF];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) ++want[in[i] % (2 * HALF)];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  histogram<<<2, THREADS>>>(d_in, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < 2 * HALF; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 263dc380
//@ stdout ok
