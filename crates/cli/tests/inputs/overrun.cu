// Overruns a buffer, then ends as its argument says.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef COUNT
#define COUNT 33
#endif

__global__ void fill(int *p) { p[threadIdx.x] = 1; }

int *kept;

int main(int argc, char **argv) {
    cudaMalloc(&kept, 32 * sizeof(int));
    fill<<<1, COUNT>>>(kept);
    cudaDeviceSynchronize();
    const char *ending = argc > 1 ? argv[1] : "0";
    printf("%s\n", ending);
    fflush(stdout);
    if (!strcmp(ending, "abort")) abort();
    if (!strcmp(ending, "sleep")) sleep(600);
    return atoi(ending);
}
