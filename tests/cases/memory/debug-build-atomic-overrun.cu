// In a debug build, atomicAdd is a chain of calls into the compiler's own code. The report stays at the user's line.
//@ flags -G
__device__ int bins[8];

__global__ void count() {
#ifdef FIXED
    atomicAdd(&bins[threadIdx.x % 8], 1);
#else
    atomicAdd(&bins[threadIdx.x], 1); //~ ERROR out-of-bounds `bins`
#endif
}

int main() {
    count<<<1, 32>>>();
    return cudaDeviceSynchronize();
}
