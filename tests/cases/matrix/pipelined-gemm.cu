// C = A * transpose(B) in f16, twice: with cp.async, ldmatrix and mma, and with a producer warp's tensor copies feeding
// two warpgroups' wgmma. Given a side, a multiple of 128, it also prints each kernel's speed.
//@ flags -lcuda
//@ stdout mma ok
//@ stdout wgmma ok
#include <cuda.h>
#include <cuda_fp16.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

constexpr int TILE = 128, DEPTH = 64, STAGES = 2, SLAB = TILE * DEPTH * 2, SHARED = STAGES * 2 * SLAB;
extern __shared__ __align__(1024) char slabs[];

__device__ unsigned smem(const void *p) { return (unsigned)__cvta_generic_to_shared(p); }
__device__ unsigned slab(int step, int side) { return smem(slabs) + (step % STAGES * 2 + side) * SLAB; }
__device__ unsigned swizzled(int row, int chunk) { return row * 128 + (chunk ^ row % 8) * 16; }

// Each warp holds 16 rows of the block's tile, in both kernels.
__device__ void store(const float (&d)[64], float *c, int n) {
  int row = blockIdx.y * TILE + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  int column = blockIdx.x * TILE + threadIdx.x % 4 * 2;
#pragma unroll
  for (int i = 0; i < 32; i++) *(float2 *)&c[(row + i % 2 * 8) * n + column + i / 2 * 8] = {d[2 * i], d[2 * i + 1]};
}

__device__ void load_matrices(unsigned (&r)[4], unsigned address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(address) : "memory");
}

#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define ALL SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)

__global__ void __launch_bounds__(256) by_mma(const __half *a, const __half *b, float *c, int n) {
  auto fetch = [&](int step) {
    for (int i = threadIdx.x; i < 2 * TILE * 8 && step < n / DEPTH; i += 256) {
      int side = i / (TILE * 8), row = i / 8 % TILE;
      const __half *from = (side ? b + blockIdx.x * TILE * n : a + blockIdx.y * TILE * n) + row * n + step * DEPTH;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                   ::"r"(slab(step, side) + swizzled(row, i % 8)), "l"(from + i % 8 * 8) : "memory");
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  int lane = threadIdx.x % 32;
  float d[64] = {};
  fetch(0);
  for (int step = 0; step < n / DEPTH; step++) {
    fetch(step + 1);
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    for (int k = 0; k < DEPTH / 16; k++) {
      unsigned x[4], y[4];
      load_matrices(x, slab(step, 0) + swizzled(threadIdx.x / 32 * 16 + lane % 16, 2 * k + lane / 16));
#pragma unroll
      for (int j = 0; j < 16; j++) {
        if (j % 2 == 0) load_matrices(y, slab(step, 1) + swizzled(8 * j + lane / 16 * 8 + lane % 8, 2 * k + lane / 8 % 2));
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
                     "{%0, %1, %2, %3};"
                     : FOUR(4 * j) : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[j % 2 * 2]), "r"(y[j % 2 * 2 + 1]));
      }
    }
    __syncthreads();
  }
  store(d, c, n);
}

__device__ void wait(uint64_t *barrier, unsigned parity) {
  for (unsigned done = 0; !done;)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(smem(barrier)), "r"(parity) : "memory");
}

// With the 128-byte swizzle, and 1024 bytes from each eight rows to the next.
__device__ uint64_t descriptor(unsigned address) { return (address & 0x3ffff) >> 4 | 64ull << 32 | 1ull << 62; }

__global__ void __launch_bounds__(288)
by_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float *c, int n) {
  __shared__ uint64_t full[STAGES], empty[STAGES];
  if (threadIdx.x < STAGES) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(smem(&full[threadIdx.x])) : "memory");
    asm volatile("mbarrier.init.shared.b64 [%0], 2;" ::"r"(smem(&empty[threadIdx.x])) : "memory");
  }
  __syncthreads();
  if (threadIdx.x >= 256) {
    for (int step = 0; step < n / DEPTH && threadIdx.x == 256; step++) {
      unsigned barrier = smem(&full[step % STAGES]);
      wait(&empty[step % STAGES], step / STAGES % 2 ^ 1);
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(2 * SLAB) : "memory");
      for (int side = 0; side < 2; side++)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(slab(step, side)), "l"(side ? &b : &a), "r"(step * DEPTH),
                     "r"((side ? blockIdx.x : blockIdx.y) * TILE), "r"(barrier) : "memory");
    }
    return;
  }
  float d[64] = {};
  for (int step = 0; step < n / DEPTH; step++) {
    wait(&full[step % STAGES], step / STAGES % 2);
    asm volatile("wgmma.fence.sync.aligned;" : ALL :: "memory");
#pragma unroll
    for (int k = 0; k < DEPTH / 16; k++)
      asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
                   "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                   "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
                   "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
                   "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
                   "}, %64, %65, 1, 1, 1, 0, 0;"
                   : ALL : "l"(descriptor(slab(step, 0) + threadIdx.x / 128 * SLAB / 2 + 32 * k)),
                     "l"(descriptor(slab(step, 1) + 32 * k)) : "memory");
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 1;" : ALL :: "memory");
    // One thread frees the stage of the step before, for its whole warpgroup.
    if (step > 0 && threadIdx.x % 128 == 0)
      asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(smem(&empty[(step - 1) % STAGES])) : "memory");
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL :: "memory");
  store(d, c, n);
}

static int entry(unsigned i) { return (int)((i * 0x9e3779b1u ^ i >> 7) * 0x85ebca77u >> 28) - 8; }

static double now() {
  timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 256, cells = n * n;
  __half *factors = new __half[2 * cells], *a;
  float *result = new float[cells], *c;
  for (int i = 0; i < 2 * cells; i++) factors[i] = __int2half_rn(entry(i));
  cudaMalloc(&a, 4 * cells);
  cudaMalloc(&c, 4 * cells);
  cudaMemcpy(a, factors, 4 * cells, cudaMemcpyHostToDevice);
  CUtensorMap maps[2];
  cuuint64_t sides[] = {(cuuint64_t)n, (cuuint64_t)n}, pitch = 2 * n;
  cuuint32_t box[] = {DEPTH, TILE}, steps[] = {1, 1};
  for (int side = 0; side < 2; side++)
    cuTensorMapEncodeTiled(&maps[side], CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, a + side * cells, sides, &pitch, box, steps,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                           CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  cudaFuncSetAttribute(by_mma, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED);
  cudaFuncSetAttribute(by_wgmma, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED);

  for (int kernel = 0; kernel < 2; kernel++) {
    cudaMemset(c, 0xff, 4 * cells);
    double start = now();
    if (kernel == 0) by_mma<<<dim3(n / TILE, n / TILE), 256, SHARED>>>(a, a + cells, c, n);
    if (kernel == 1) by_wgmma<<<dim3(n / TILE, n / TILE), 288, SHARED>>>(maps[0], maps[1], c, n);
    bool is_right = cudaDeviceSynchronize() == cudaSuccess;
    if (argc > 1) printf("%.2f G multiply-adds a CPU second: ", 1e-9 * cells * n / (now() - start));
    cudaMemcpy(result, c, 4 * cells, cudaMemcpyDeviceToHost);
    for (int i = 0; i < cells; i += 37) {
      int sum = 0;
      for (int k = 0; k < n; k++) sum += entry(i / n * n + k) * entry(cells + i % n * n + k);
      is_right &= result[i] == sum;
    }
    printf("%s %s\n", kernel ? "wgmma" : "mma", is_right ? "ok" : "wrong");
  }
  cudaFree(a);
  cudaFree(c);
}
