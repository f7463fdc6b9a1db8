// A lookup table in constant memory is indexed by a value that can be as large as its length.
__constant__ int weights[16];

__global__ void weigh(int *out) {
#ifdef FIXED
    out[threadIdx.x] = weights[threadIdx.x % 16];
#else
    out[threadIdx.x] = weights[threadIdx.x % 17]; //~ ERROR out-of-bounds constant variable `weights`
#endif
}

int main() {
    int *out;
    cudaMalloc(&out, 32 * sizeof(int));
    weigh<<<1, 32>>>(out);
    cudaFree(out);
}
