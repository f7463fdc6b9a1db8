// A call that warpcheck lacks ends the run, and nothing after it is blamed on the program.
void *allocate() {
    void *block;
    cudaMalloc(&block, 4);
    return block;
}

int main() {
    allocate();
    cudaGraphicsUnregisterResource(nullptr); //~ UNSUPPORTED cudaGraphicsUnregisterResource
    cudaFree((void *)8);
}
