// Copies and memsets that leave their block, outlive it, or name the wrong side.
//@ stdout 7 7
#include <stdio.h>

__device__ int table[8];

int main() {
    int host[32] = {7}, back[32] = {}, *block, *scratch;
    cudaMalloc(&block, 16 * sizeof(int));     //~ LABEL allocated here
    cudaMalloc(&scratch, 16 * sizeof(int));
#ifdef FIXED
    cudaMemset(block + 4, 0, 12 * sizeof(int));
    cudaMemcpy(block, host, 16 * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemcpy2D(scratch, 32, block, 32, 16, 2, cudaMemcpyDeviceToDevice);
    cudaMemcpyToSymbol(table, host, 8 * sizeof(int));
    cudaMemcpy(back, scratch, sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(scratch);
    cudaMemcpyFromSymbol(back + 1, table, sizeof(int));
#else
    cudaMemset(block + 4, 0, 16 * sizeof(int));                            //~ ERROR out-of-bounds offset 16
    cudaMemcpy(block, host, sizeof host, cudaMemcpyHostToDevice);          //~ ERROR out-of-bounds writes 128 bytes
    cudaMemcpy2D(scratch, 32, block, 16, 16, 3, cudaMemcpyDeviceToDevice); //~ ERROR out-of-bounds writes 80 bytes
    cudaMemcpyToSymbol(table, host, 9 * sizeof(int));                      //~ ERROR out-of-bounds `table`
    cudaFree(scratch);                                                     //~ LABEL freed here
    cudaMemcpy(back, scratch, sizeof(int), cudaMemcpyDeviceToHost);        //~ ERROR use-after-free
    cudaMemcpy(block, back, sizeof(int), cudaMemcpyDeviceToHost);          //~ ERROR address-space swap them
    cudaMemset((void *)(size_t)(unsigned)(size_t)block, 0, 4);             //~ ERROR truncated-pointer
#endif
    cudaFree(block);
    printf("%d %d\n", back[0], back[1]);
}
