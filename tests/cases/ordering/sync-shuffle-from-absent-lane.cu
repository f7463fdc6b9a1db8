// In the last, partly filled warp a shuffle reduction adds in values from lanes that are outside its mask.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int N = 150, THREADS = 160, WARPS = THREADS / 32;

__global__ void warp_sums(const int *in, int n, int *out) {
  int i = threadIdx.x;
#ifdef FIXED
  bool takes_part = true;
#else
  bool takes_part = i < n;
#endif
  unsigned mask = __ballot_sync(0xffffffff, takes_part);
  if (takes_part) {
    int sum = i < n ? in[i] : 0;
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(mask, sum, step);  // BUG: warp-mask
    if (i % 32 == 0) out[i / 32] = sum;
  }
}

int main() {
  static int in[N], got[WARPS], want[WARPS];
  for (int i = 0; i < N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N; ++i) want[i / 32] += in[i];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  warp_sums<<<1, THREADS>>>(d_in, N, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < WARPS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 57771877
//@ stdout ok
