// No fault: a single-pass scan whose blocks publish plain sums through release stores and acquire loads of a status word.
#include <cuda/atomic>
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int TILES = 12, N = TILES * 32;
enum { EMPTY, HAS_SUM, HAS_PREFIX };
struct Tile { int status, sum, prefix; };
using Status = cuda::atomic_ref<int, cuda::thread_scope_device>;

__global__ void scan(const int *in, int *tickets, Tile *tiles, int *out) {
  int lane = threadIdx.x, me = 0, before = 0;
  if (lane == 0) me = atomicAdd(tickets, 1);  // so every earlier tile belongs to a block that has started
  me = __shfl_sync(0xffffffff, me, 0);
  int v = in[me * 32 + lane];
  for (int step = 1; step < 32; step *= 2) {
    int lower = __shfl_up_sync(0xffffffff, v, step);
    if (lane >= step) v += lower;
  }
  if (lane == 31) {
    tiles[me].sum = v;
    Status(tiles[me].status).store(HAS_SUM, cuda::memory_order_release);
    for (int p = me - 1; p >= 0; --p) {
      int status;
      while ((status = Status(tiles[p].status).load(cuda::memory_order_acquire)) == EMPTY) {}
      if (status == HAS_PREFIX) {
        before += tiles[p].prefix;
        break;
      }
      before += tiles[p].sum;
    }
    tiles[me].prefix = before + v;
    Status(tiles[me].status).store(HAS_PREFIX, cuda::memory_order_release);
  }
  out[me * 32 + lane] = v + __shfl_sync(0xffffffff, before, 31);
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[i] = in[i] + (i ? want[i - 1] : 0);
  int *d_in, *d_out, *d_tickets, *d_tiles;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMalloc(&d_tickets, sizeof(int)));
  CHECK(cudaMemset(d_tickets, 0, sizeof(int)));
  CHECK(cudaMalloc(&d_tiles, 3 * TILES * sizeof(int)));
  CHECK(cudaMemset(d_tiles, 0, 3 * TILES * sizeof(int)));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  scan<<<TILES, 32>>>(d_in, d_tickets, (Tile *)d_tiles, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  CHECK(cudaFree(d_tickets));
  CHECK(cudaFree(d_tiles));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < N; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 5218f212
//@ stdout ok
