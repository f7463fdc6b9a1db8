// Host code reads through a pointer that only the device can follow. The crash loses no earlier finding.
//@ stdout 0
#include <stdio.h>

__global__ void nothing() {}

int main() {
    int *value;
#ifdef FIXED
    cudaMallocManaged(&value, sizeof *value);
#else
    cudaMalloc(&value, sizeof *value); //~ LABEL allocated here
    nothing<<<0, 1>>>();               //~ ERROR api-error
#endif
    cudaMemset(value, 0, sizeof *value);
    printf("%d\n", *value);            //~ ERROR address-space only the device can reach
    cudaFree(value);
}
