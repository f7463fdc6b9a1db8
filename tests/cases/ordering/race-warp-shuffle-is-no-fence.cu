// Lanes read shared slots written by other lanes of their warp with only shuffles, which order no memory, in between.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int BLOCKS = 2, WARPS = 2, N = BLOCKS * WARPS * 32;

// Each warp packs its values not divisible by 3 and writes, for each, the sum of the other kept ones.
__global__ void pack(const int *in, int *out) {
  __shared__ int kept[WARPS][32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, i = blockIdx.x * blockDim.x + threadIdx.x;
  int v = in[i];
  bool keep = v % 3 != 0;
  unsigned votes = __ballot_sync(0xffffffff, keep);
  if (keep) kept[warp][__popc(votes & ((1u << lane) - 1))] = v;  // BUG: data-race
  int total = keep ? v : 0;
  for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(0xffffffff, total, step);
#ifdef FIXED
  __syncwarp();
#endif
  out[i] = lane < __popc(votes) ? total - kept[warp][lane] : 0;  // BUG: data-race
}

int main() {
  static int in[N], got[N], want[N];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int base = 0; base < N; base += 32) {
    int total = 0, count = 0;
    for (int i = base; i < base + 32; ++i) total += in[i] % 3 ? in[i] : 0;
    for (int i = base; i < base + 32; ++i)
      if (in[i] % 3) want[base + count++] = total - in[i];
  }
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  pack<<<BLOCKS, WARPS * 32>>>(d_in, d_out);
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

//@ stdout checksum 5a23b5a7
//@ stdout ok
