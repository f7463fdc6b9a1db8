// The runtime's calls for arrays and objects: what they copy, give back and refuse.
//@ options --allow api-error
#include <cstdio>
#include <initializer_list>

void show(const char *what, std::initializer_list<long> numbers) {
  printf("%s", what);
  for (long number : numbers) printf(" %ld", number);
  printf("\n");
}

cudaChannelFormatDesc channels(int x, int y, int z, cudaChannelFormatKind kind) { return {x, y, z, 0, kind}; }

const cudaChannelFormatDesc FLOAT = channels(32, 0, 0, cudaChannelFormatKindFloat);
const cudaChannelFormatDesc BYTE = channels(8, 0, 0, cudaChannelFormatKindUnsigned);

long allocates(cudaChannelFormatDesc format, cudaExtent extent, unsigned flags) {
  cudaArray_t array = nullptr;
  long status = cudaMalloc3DArray(&array, &format, extent, flags);
  cudaFreeArray(array);
  return status;
}

long creates(void *pointer, cudaChannelFormatDesc format, size_t pitch, int filter, int read_mode) {
  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {pointer, format, 4, 4, pitch};
  cudaTextureDesc sampler = {};
  sampler.filterMode = (cudaTextureFilterMode)filter;
  sampler.readMode = (cudaTextureReadMode)read_mode;
  cudaTextureObject_t texture;
  return cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
}

void refusals() {
  show("shapes", {allocates(FLOAT, {0, 0, 0}, 0), allocates(FLOAT, {8, 0, 3}, 0), allocates(FLOAT, {8, 0, 3}, 1),
                  allocates(FLOAT, {8, 7, 6}, 4), allocates(FLOAT, {8, 8, 12}, 5), allocates(FLOAT, {131073, 0, 0}, 0)});
  show("formats", {allocates(channels(32, 32, 32, cudaChannelFormatKindFloat), {8, 8, 0}, 0),
                   allocates(channels(8, 16, 0, cudaChannelFormatKindSigned), {8, 8, 0}, 0),
                   allocates(channels(16, 16, 0, cudaChannelFormatKindFloat), {8, 8, 0}, 0)});
  char *memory;
  cudaMalloc(&memory, 4096);
  show("objects", {creates(memory, FLOAT, 32, 1, 0), creates(memory, FLOAT, 32, 0, 1), creates(memory, BYTE, 32, 1, 0),
                   creates(memory, BYTE, 32, 1, 1), creates(memory, FLOAT, 48, 0, 0), creates(memory + 32, FLOAT, 32, 0, 0)});
  cudaFree(memory);
}

void copies() {
  unsigned char in[35], out[35] = {};
  for (int i = 0; i < 35; i++) in[i] = i;
  cudaArray_t first, second;
  cudaMallocArray(&first, &BYTE, 7, 5);
  cudaMallocArray(&second, &BYTE, 7, 5);
  cudaMemcpyToArray(first, 0, 0, in, 35, cudaMemcpyHostToDevice);
  cudaMemcpyToArray(first, 5, 0, in, 18, cudaMemcpyHostToDevice);
  cudaMemcpy2DArrayToArray(second, 0, 0, first, 0, 0, 7, 5);
  cudaMemcpyFromArray(out, second, 3, 0, 30, cudaMemcpyDeviceToHost);
  show("runs", {out[1], out[2], out[4], out[19], out[20], out[29]});
  show("copies", {cudaMemcpy2DToArray(first, 1, 0, in, 7, 7, 5, cudaMemcpyHostToDevice),
                  cudaMemcpy2DToArray(first, 0, 0, in, 6, 7, 5, cudaMemcpyHostToDevice),
                  cudaMemcpy2DToArray(first, 0, 0, in, 7, 7, 5, cudaMemcpyDeviceToHost),
                  cudaMemcpy2DToArray(nullptr, 0, 0, in, 7, 7, 5, cudaMemcpyHostToDevice),
                  cudaMemcpyToArray(first, 1, 0, in, 35, cudaMemcpyHostToDevice)});
  cudaFreeArray(first);
  cudaFreeArray(second);
}

__global__ void sample(cudaTextureObject_t texture, long *out) {
  out[0] = tex3DLod<float>(texture, 0.9f, 0.9f, 0.9f, 1);
  out[1] = tex3DGrad<float>(texture, 0.1f, 0.9f, 0.1f, {0.25f, 0, 0, 0}, {0, 0, 0, 0});
}

void levels() {
  cudaMipmappedArray_t whole;
  cudaArray_t level;
  cudaMallocMipmappedArray(&whole, &FLOAT, {8, 4, 4}, 9);
  show("levels", {cudaGetMipmappedArrayLevel(&level, whole, 3), cudaGetMipmappedArrayLevel(&level, whole, 4)});
  cudaGetMipmappedArrayLevel(&level, whole, 1);
  cudaChannelFormatDesc format;
  cudaExtent extent;
  unsigned flags;
  cudaArrayGetInfo(&format, &extent, &flags, level);
  show("level", {format.x, format.f, (long)extent.width, (long)extent.height, (long)extent.depth, flags});

  float values[16];
  for (int i = 0; i < 16; i++) values[i] = 100 + i;
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = {values, 16, 4, 2}, copy.dstArray = level, copy.extent = extent, copy.kind = cudaMemcpyHostToDevice;
  cudaMemcpy3D(&copy);

  cudaResourceDesc resource = {cudaResourceTypeMipmappedArray}, resource_back;
  resource.res.mipmap.mipmap = whole;
  cudaTextureDesc sampler = {}, sampler_back;
  sampler.normalizedCoords = 1, sampler.maxMipmapLevelClamp = 3, sampler.addressMode[1] = cudaAddressModeMirror;
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
  cudaGetTextureObjectResourceDesc(&resource_back, texture);
  cudaGetTextureObjectTextureDesc(&sampler_back, texture);
  show("back", {resource_back.resType, resource_back.res.mipmap.mipmap == whole, sampler_back.readMode,
                sampler_back.normalizedCoords, sampler_back.addressMode[1], (long)sampler_back.maxMipmapLevelClamp});
  long *out;
  cudaMallocManaged(&out, 2 * sizeof *out);
  sample<<<1, 1>>>(texture, out);
  cudaDestroyTextureObject(texture);
  cudaDeviceSynchronize();
  show("texels", {out[0], out[1]});
  cudaFree(out);
  cudaFreeMipmappedArray(whole);
}

int main() {
  refusals();
  copies();
  levels();
}
//@ stdout shapes 1 1 0 1 0 1
//@ stdout formats 20 20 0
//@ stdout objects 0 27 26 0 1 1
//@ stdout runs 4 0 2 17 23 32
//@ stdout copies 1 12 21 400 1
//@ stdout levels 0 1
//@ stdout level 32 2 4 2 2 0
//@ stdout back 1 1 0 1 2 3
//@ stdout texels 115 104
