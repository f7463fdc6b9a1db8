// A block that a running function still points to is not lost when the program calls `exit`, nor in a forked child.
//@ stdout child: cudaErrorInitializationError
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void work() {
    void *held, *dropped;
    cudaMalloc(&held, 4);
    cudaMalloc(&dropped, 4); //~ ERROR leak
#ifdef FIXED
    cudaFree(dropped);
#endif
    dropped = nullptr;
    if (fork() == 0) {
        printf("child: %s\n", cudaGetErrorName(cudaFree(held))); //~ NOTE api-error forked
        exit(0);
    }
    wait(nullptr);
    exit(0);
}

int main() { work(); }
