// A tiled matrix product refills its shared tiles while slower warps still read the previous ones.
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int N = 48, TILE = 16;

__global__ void matmul(const int *a, const int *b, int *c) {
  __shared__ int as[TILE][TILE], bs[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx, acc = 0;
  for (int k0 = 0; k0 < N; k0 += TILE) {
    as[ty][tx] = a[row * N + k0 + tx];  // BUG: data-race
    bs[ty][tx] = b[(k0 + ty) * N + col];  // BUG: data-race
    __syncthreads();
    for (int k = 0; k < TILE; ++k) acc += as[ty][k] * bs[k][tx];  // BUG: data-race
#ifdef FIXED
    __syncthreads();
#endif
  }
  c[row * N + col] = acc;
}

int main() {
  static int in[2 * N * N], got[N * N], want[N * N];
  for (int i = 0; i < 2 * N * N; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < N * N; ++i)
    for (int k = 0; k < N; ++k) want[i] += in[i / N * N + k] * in[N * N + k * N + i % N];
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  matmul<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(d_in, d_in + N * N, d_out);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < N * N; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum 1adb14b3
//@ stdout ok
