// No fault: a short experiment that shares a register between volatile asm statements, names no clobber and frees nothing.
#include <stdio.h>

constexpr int N = 32;

__global__ void stage(const int *in, int *out) {
    __shared__ int row[N];
    asm volatile(".reg .u64 slot; cvta.to.shared.u64 slot, %0;" :: "l"(&row[threadIdx.x]));
    asm volatile("cp.async.ca.shared.global [slot], [%0], 4;" :: "l"(&in[threadIdx.x]));
    asm volatile("cp.async.wait_all;");
    out[threadIdx.x] = row[threadIdx.x];
}

int main() {
    int values[N], *in, *out;
    for (int i = 0; i < N; i++) values[i] = 5 * i;
    cudaMalloc(&in, sizeof values); //~ NOTE leak
    cudaMalloc(&out, sizeof values); //~ NOTE leak
    cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
    stage<<<1, N>>>(in, out);
    int copied[N] = {}, sum = 0, bad = 0;
    cudaMemcpy(copied, out, sizeof copied, cudaMemcpyDeviceToHost);
    for (int i = 0; i < N; i++) sum += copied[i], bad += copied[i] != values[i];
    printf("checksum %d\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 2480
//@ stdout ok
