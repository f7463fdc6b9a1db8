// Reverses 64 numbers through shared memory. It has two faults, which a GPU may well let pass.
__global__ void reverse(const int *in, int *out) {
    __shared__ int tile[64];
    int t = threadIdx.x;
    asm volatile("st.shared.s32 [%0], %1;" :: "l"(tile + t), "r"(in[t]) : "memory");
    out[t] = tile[63 - t];
}
