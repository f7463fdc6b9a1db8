// One kernel for each way to misuse a texture or a surface.
#include <cstdio>

#ifdef FIXED
#define EITHER(faulty, fixed) fixed
#else
#define EITHER(faulty, fixed) faulty
#endif

constexpr int W = 8, H = 4;

__global__ void draw(cudaSurfaceObject_t surface) {
  surf2Dwrite(1.0f, surface, (threadIdx.x + EITHER(1, 0)) * 4, threadIdx.y); //~ ERROR out-of-bounds byte 32 of row 0
}

__global__ void scribble(cudaSurfaceObject_t surface) {
  surf2Dwrite((float)threadIdx.x, surface, EITHER(0, threadIdx.x * 4), 0); //~ ERROR data-race CUDA array
}

__global__ void shifted(cudaSurfaceObject_t surface, float *out) {
  *out = surf2Dread<float>(surface, EITHER(1, 4), 0); //~ ERROR misaligned-access
}

__global__ void half_filled(cudaTextureObject_t texture, float *out) {
  *out = tex2D<float>(texture, 0.5f, EITHER(2.0f, 1.5f)); //~ ERROR uninit-memory CUDA array
}

__global__ void wrong_shape(cudaTextureObject_t texture, float *out) {
  *out = EITHER(tex3D<float>(texture, 0, 0, 0), tex2D<float>(texture, 0, 0)); //~ ERROR api-error 3D access to a 2D texture
}

__global__ void wrong_handle(cudaTextureObject_t texture, float *out) {
  *out = tex2D<float>(texture, 1, 0); //~ ERROR api-error is given a surface object
}

__global__ void destroyed(cudaTextureObject_t texture, float *out) {
  *out = tex2D<float>(texture, 2, 0); //~ ERROR use-after-free has been destroyed
}

__global__ void overlong(cudaTextureObject_t texture, float *out) {
  *out = tex1Dfetch<float>(texture, W); //~ ERROR out-of-bounds 32-byte
}

cudaResourceDesc new_array() {
  cudaResourceDesc resource = {};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&resource.res.array.array, &format, W, H, cudaArraySurfaceLoadStore);
  return resource;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureFilterMode filter = cudaFilterModePoint) {
  cudaTextureDesc sampler = {};
  sampler.filterMode = filter;
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
  return texture;
}

int main() {
  float zeros[H][W] = {}, *out;
  cudaMalloc(&out, W * sizeof(float));
  cudaMemset(out, 0, W * sizeof(float));
  cudaResourceDesc whole = new_array(), part = new_array(), line = {};
  cudaMemcpy2DToArray(whole.res.array.array, 0, 0, zeros, W * 4, W * 4, H, cudaMemcpyHostToDevice);
  cudaMemcpy2DToArray(part.res.array.array, 0, 0, zeros, W * 4, W * 4, H / 2, cudaMemcpyHostToDevice);
  line.resType = cudaResourceTypeLinear;
  line.res.linear = {out, cudaCreateChannelDesc<float>(), EITHER(2, 1) * W * sizeof(float)};
  cudaSurfaceObject_t surface;
  cudaCreateSurfaceObject(&surface, &whole);
  cudaTextureObject_t texture = texture_of(whole);

  draw<<<1, dim3(W, H)>>>(surface);
  scribble<<<1, W>>>(surface);
  shifted<<<1, 1>>>(surface, out);
  half_filled<<<1, 1>>>(texture_of(part, cudaFilterModeLinear), out);
  wrong_shape<<<1, 1>>>(texture, out);
  wrong_handle<<<1, 1>>>(EITHER(surface, texture), out);
  overlong<<<1, 1>>>(texture_of(line), out);
  EITHER(cudaDestroyTextureObject(texture), ); //~ LABEL destroyed here
  destroyed<<<1, 1>>>(texture, out);
  EITHER(cudaFree, cudaFreeArray)(part.res.array.array); //~ ERROR invalid-free cudaFreeArray
  EITHER(cudaFreeArray(whole.res.array.array), );
  cudaMemcpy2DFromArray(zeros, W * 4, whole.res.array.array, 0, 0, W * 4, H, cudaMemcpyDeviceToHost); //~ ERROR use-after-free
  EITHER(, cudaFreeArray(whole.res.array.array));
  cudaFree(out);
  printf("%g %g\n", zeros[0][3], zeros[1][3]);
}
//@ stdout 3 1
