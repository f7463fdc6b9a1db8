__device__ inline int add(int *total, int x) {
    return atomicAdd(total, x);
}

__global__ void scale(int *p, int *total) {
    p[threadIdx.x] *= 3;
    __syncthreads();
    add(total, p[0]);
}

int main() { return 0; }
