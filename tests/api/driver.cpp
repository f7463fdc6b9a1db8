// Does what `run` of kernels.cu does through the driver, with the module named by the second argument.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

int main(int, char **arguments) {
  CUcontext context;
  CUmodule module;
  CUfunction count;
  CUdeviceptr out;
  decltype(cuMemAlloc) *allocate;
  int last = 0;
  void *parameters[] = {&out};
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoad(&module, arguments[2]);
  cuModuleGetFunction(&count, module, "count");
  cuGetProcAddress("cuMemAlloc", (void **)&allocate, CUDA_VERSION, CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
  allocate(&out, 4 * sizeof(int));
  cuLaunchKernel(count, 1, 1, 1, atoi(arguments[1]), 1, 1, 0, nullptr, parameters, nullptr);
  cuMemcpyDtoH(&last, out + 3 * sizeof(int), sizeof last);
  cuModuleUnload(module);
  cuDevicePrimaryCtxRelease(0);
  printf("last %d\n", last);
}
