//@ case host assembly
int renamed(int) asm("llvm.nvvm.bar.sync");
unsigned long long ticks() {
    unsigned low, high;
    asm volatile("rdtsc" : "=a"(low), "=d"(high));
    asm("add %1, %0" : "+r"(low) : "r"(high) : "cc");
    return low;
}
__host__ __device__ void relax(float *p) {
#if defined(__CUDA_ARCH__)
    asm volatile("nanosleep.u32 1;");
#elif defined(__aarch64__)
    asm volatile("ld1 {v0.4s}, [%0]; fadd v0.4s, v0.4s, v0.4s; b.ne 1b" :: "r"(p) : "v0");
#elif defined(__ARM_NEON)
    asm volatile("vld1.32 {d0}, [%0]; vadd.f32 d0, d0, d0; add.w r0, r0, #1" :: "r"(p));
#else
    asm volatile("pause; mov %%eax, %%ebx" ::: "memory", "ebx");
#endif
}

//@ case words for the optimiser
__device__ void f(float &x, int &y) {
    asm volatile("" : "+f"(x) :: "memory");
    asm volatile("// marker" : "=r"(y));
    asm volatile(".pragma \"nounroll\";");
}

//@ case memory that does not change
__constant__ int table[4];
__device__ int f(const int *p) {
    int a, b;
    asm("ld.global.nc.s32 %0, [%1 + %2];" : "=r"(a) : "l"(p), "n"(4 * sizeof(int)));
    asm("ld.const.s32 %0, [table];" : "=r"(b));
    return a + b;
}

//@ case types that are not known
template <class word, class half2> __device__ void f(word x, half2 y) {
    asm("{ .reg .b32 t; add.s32 t, %0, %1; }" :: "r"(x), "r"(y));
}
long long v;
__device__ void g(int2 pair) {
    auto [v, w] = pair;
    auto pause = [](short w) { asm("nanosleep.u32 %0;" :: "r"(w + w)); };
    asm("nanosleep.u32 %0;" :: "r"(v));
}

//@ case outputs that cannot meet an input
__global__ void k(float *out, const float *in, int go) {
    float v;
    asm("{ .reg .pred p; mov.f32 %0, 0f00000000; setp.ne.s32 p, %2, 0; @p ld.global.nc.f32 %0, [%1]; }"
        : "=f"(v) : "l"(in), "r"(go));
    asm("mov.f32 %0, %1; add.f32 %0, %0, %1;" : "=f"(*out) : "f"(v));
    asm("xor.b32 %0, %0, %0;" : "=r"(go));
}

//@ case declarations outside a function
asm(".func (.reg .b32 r) twice(.reg .b32 a) { add.s32 r, a, a; ret; }");
