// Lost blocks whose addresses linger in freed memory and dead stacks, beside blocks that are kept on purpose.
#include <memory>
#include <thread>
#include <vector>

__device__ void *kept_on_device;
static std::vector<void *> pool;
thread_local std::vector<void *> own_pool;

__global__ void touch(int *block) { block[blockIdx.x] = 1; }

struct Layer {
    long sizes[8] = {};
    int *weights;
    Layer() {
        cudaMalloc(&weights, 16); //~ ERROR leak 3 blocks of 48 bytes
        touch<<<4, 1>>>(weights);
    }
#ifdef FIXED
    ~Layer() { cudaFree(weights); }
#endif
};

void *allocate() {
    void *block;
    cudaMalloc(&block, 8);
    return block;
}

void on_another_thread() {
    void *staging;
    cudaMallocHost(&staging, 32); //~ ERROR leak cudaFreeHost
#ifdef FIXED
    cudaFreeHost(staging);
#endif
}

int main() {
    void *once, *each_round, *table, *row = allocate(), *for_variable = allocate();
    cudaMalloc(&once, 4);  //~ NOTE leak left for the exit
    cudaMalloc(&table, 8); //~ NOTE leak left for the exit
    cudaMemcpy(table, &row, 8, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(kept_on_device, &for_variable, 8);
    pool.push_back((char *)allocate() + 4);
    own_pool.push_back(allocate());
    for (int round = 0; round < 3; round++) {
        auto layer = std::make_unique<Layer>();
        cudaMalloc(&each_round, 4); //~ ERROR leak 4-byte
#ifndef FIXED
        if (round == 1) continue;
#endif
        cudaFree(each_round);
    }
    std::thread(on_another_thread).join();
}
