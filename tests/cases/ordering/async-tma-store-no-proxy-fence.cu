// A tile written with ordinary stores goes to a TMA store after a block barrier but with no fence.proxy.async.
//@ flags -lcuda
#include <cuda.h>
#include <stdio.h>

#define CHECK(call) \
  do { if (int e = (call)) { printf("CUDA error %d at line %d\n", e, __LINE__); return 2; } } while (0)

constexpr int ROWS = 16, COLS = 64, BOX_ROWS = 8, BOX_COLS = 32;

__global__ void relu(const int *in, const __grid_constant__ CUtensorMap out) {
  __shared__ alignas(128) int tile[BOX_ROWS][BOX_COLS];
  int col = blockIdx.x * BOX_COLS, row = blockIdx.y * BOX_ROWS;
  int v = in[(row + threadIdx.y) * COLS + col + threadIdx.x] - 50;
  tile[threadIdx.y][threadIdx.x] = v > 0 ? v : 0;  // BUG: async-hazard
#ifdef FIXED
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  __syncthreads();
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    unsigned src = (unsigned)__cvta_generic_to_shared(tile);
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"  // BUG: async-hazard
                 ::"l"(&out), "r"(col), "r"(row), "r"(src) : "memory");  // BUG: async-hazard
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  }
}

int main() {
  static int in[ROWS * COLS], got[ROWS * COLS], want[ROWS * COLS];
  for (int i = 0; i < ROWS * COLS; ++i) in[i] = (i * 37 + 11) % 101;
  for (int i = 0; i < ROWS * COLS; ++i) want[i] = in[i] > 50 ? in[i] - 50 : 0;
  int *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, sizeof in));
  CHECK(cudaMalloc(&d_out, sizeof got));
  CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
  CUtensorMap map;
  cuuint64_t extent[2] = {COLS, ROWS}, pitch[1] = {COLS * sizeof(int)};
  cuuint32_t box[2] = {BOX_COLS, BOX_ROWS}, step[2] = {1, 1};
  CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, d_out, extent, pitch, box, step,
                               CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  relu<<<dim3(COLS / BOX_COLS, ROWS / BOX_ROWS), dim3(BOX_COLS, BOX_ROWS)>>>(d_in, map);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, d_out, sizeof got, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  unsigned checksum = 0, wrong = 0;
  for (int i = 0; i < ROWS * COLS; ++i) checksum = checksum * 31 + got[i], wrong += got[i] != want[i];
  printf("checksum %08x\n%s\n", checksum, wrong ? "wrong" : "ok");
  return wrong != 0;
}

//@ stdout checksum e3d0ffbd
//@ stdout ok
