// Blocks freed through the wrong pointer or by the wrong call. None of them is also a leak.
#include <stdlib.h>

void use_blocks() {
    char *device, *pinned, *queued, *plain = (char *)malloc(64);
    cudaMalloc(&device, 64);
    cudaMallocHost(&pinned, 64);
    cudaMallocAsync(&queued, 64, 0);
    cudaFreeAsync(queued, 0);   //~ LABEL first freed here
#ifdef FIXED
    cudaFree(device);
    cudaFreeHost(pinned);
    free(plain);
#else
    cudaFree(device + 8);       //~ ERROR invalid-free 8 bytes into
    cudaFree(pinned);           //~ ERROR invalid-free cudaFreeHost
    cudaFree(plain);            //~ ERROR invalid-free not in any CUDA allocation
    cudaFreeAsync(queued, 0);   //~ ERROR invalid-free a second time
#endif
}

int main() { use_blocks(); }
