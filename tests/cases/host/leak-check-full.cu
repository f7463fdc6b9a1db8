// A block that a static still points to is reported only on request.
//@ options --leak-check full
static void *cache;

int main() {
    cudaMalloc(&cache, 8); //~ ERROR leak never freed
#ifdef FIXED
    cudaFree(cache);
#endif
}
