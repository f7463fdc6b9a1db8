// The default stream does not wait for a non-blocking stream, so the copy may overtake the kernel.
__global__ void fill(int *out) {
  out[threadIdx.x] = threadIdx.x;  //~ ERROR data-race cudaStreamWaitEvent
}

int main() {
  int *out, host[32];
  cudaStream_t stream;
  cudaMalloc(&out, sizeof host);
#ifdef FIXED
  cudaStreamCreate(&stream);
#else
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
#endif
  fill<<<1, 32, 0, stream>>>(out);
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);  //~ LABEL `cudaMemcpy` reads offset 0
  cudaDeviceSynchronize();
  cudaFree(out);
}
