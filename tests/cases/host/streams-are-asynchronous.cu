// A host function holds one stream up. The default stream waits for it, and a non-blocking stream does not.
//@ stdout held: cudaErrorNotReady, default: cudaErrorNotReady, event: cudaErrorNotReady, free: 3
//@ stdout from the kernel
//@ stdout in order: 12
//@ stdout handshake: 2
#include <atomic>
#include <stdio.h>
#include <thread>

std::atomic<bool> go;

__global__ void append(int *digits, int digit) { *digits = *digits * 10 + digit; }
__global__ void speak() { printf("from the kernel\n"); }

__global__ void answer(volatile int *flag) {
    while (*flag == 0) {}
    *flag = 2;
}

int main() {
    int *values;
    cudaStream_t held, free_running;
    cudaEvent_t done;
    cudaMallocHost(&values, 3 * sizeof(int));
    values[0] = values[1] = values[2] = 0;
    cudaStreamCreate(&held);
    cudaStreamCreateWithFlags(&free_running, cudaStreamNonBlocking);
    cudaEventCreate(&done);

    cudaLaunchHostFunc(held, [](void *) { while (!go) std::this_thread::yield(); }, nullptr);
    append<<<1, 1, 0, held>>>(values, 1);
    append<<<1, 1>>>(values, 2);
    speak<<<1, 1>>>();
    cudaEventRecord(done);
    append<<<1, 1, 0, free_running>>>(values + 1, 3);
    cudaStreamSynchronize(free_running);
    printf("held: %s, default: %s, event: %s, free: %d\n", cudaGetErrorName(cudaStreamQuery(held)),
           cudaGetErrorName(cudaStreamQuery(0)), cudaGetErrorName(cudaEventQuery(done)), values[1]);
    go = true;
    cudaEventSynchronize(done);
    printf("in order: %d\n", values[0]);

    answer<<<1, 1>>>(values + 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    *(volatile int *)(values + 2) = 1;
    cudaDeviceSynchronize();
    printf("handshake: %d\n", values[2]);
    cudaFreeHost(values);
}
