// A failed launch is the program's to handle, but only if it asks. Its line is found in optimised code too.
//@ flags -O2
#include <stdio.h>

template <int N> __global__ void fill(int *out) { out[threadIdx.x] = N; }
static __global__ void clear(int *out) { out[threadIdx.z] = 0; }

int main() {
    int *out;
    cudaMalloc(&out, 2048 * sizeof(int));
    fill<1><<<0, 32>>>(out);    //~ NOTE api-error has no blocks
    puts(cudaGetErrorName(cudaGetLastError()));
#ifdef FIXED
    fill<2><<<1, 1024>>>(out);
    clear<<<1, dim3(1, 1, 64)>>>(out);
#else
    fill<2><<<1, 2048>>>(out);          //~ ERROR api-error 2048 threads
    clear<<<1, dim3(1, 1, 65)>>>(out);  //~ ERROR api-error limit of 64 in z
#endif
    cudaFree(out);
}
