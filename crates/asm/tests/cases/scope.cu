//@ case a register shared with a statement that is not volatile
//@ repairs
__global__ void k(int *p, int x) {
    asm volatile(".reg .s32 squared; mul.lo.s32 squared, %0, %0;" :: "r"(x));
    asm("add.s32 %0, squared, 1;" : "=r"(p[0])); //~ WARNING asm-scope `squared` is shared //@ faulty
    asm volatile("add.s32 %0, squared, 1;" : "=r"(p[0])); //= NOTE asm-scope `squared` is shared //@ fixed
    asm volatile("add.s32 %0, squared, 2;" : "=r"(p[1]));
}

//@ case a register used after its braces
__global__ void k(int *p, int x) {
    asm volatile("{ .reg .s32 t<2>; neg.s32 t1, %0; }" :: "r"(x)); //@ faulty
    asm volatile("mov.s32 %0, t1;" : "=r"(*p)); //~ ERROR asm-scope out of scope //@ faulty
    asm volatile("{ .reg .s32 t<2>; neg.s32 t1, %0;" :: "r"(x)); //@ fixed
    asm volatile("mov.s32 %0, t1; }" : "=r"(*p)); //= NOTE asm-scope is shared //@ fixed
}

//@ case a label inlined twice
//@ repairs
__device__ unsigned digit(unsigned x) {
    asm("HALVE: { .reg .pred p; shr.u32 %0, %0, 1; setp.ge.u32 p, %0, 16; @p bra HALVE; }" : "+r"(x)); //~ ERROR asm-scope declared twice //@ faulty
    asm("HALVE%=: { .reg .pred p; shr.u32 %0, %0, 1; setp.ge.u32 p, %0, 16; @p bra HALVE%=; }" : "+r"(x)); //@ fixed
    return x;
}
__device__ unsigned wrapped(unsigned x) { return digit(x); }
__global__ void k(unsigned *p) { p[0] = digit(p[1]) + wrapped(p[2]); }

//@ case a register that inlining may declare twice
//@ repairs
__device__ //@ faulty
__device__ __noinline__ //@ fixed
int f(int x) {
    asm(R"(.reg .b32 t; not.b32 t, %0; neg.s32 %0, t;)" : "+r"(x)); //~ WARNING asm-scope outside braces //@ faulty
    asm(R"(.reg .b32 t; not.b32 t, %0; neg.s32 %0, t;)" : "+r"(x)); //= NOTE asm-scope outside braces //@ fixed
    return x;
}

//@ case a scope that other statements open and close
__device__ void f(int x) {
    asm volatile("{");
    asm volatile(".reg .pred p; setp.eq.s32 p, %0, 0; @p trap;" :: "r"(x));
    asm volatile("}");
}
__global__ void k(int x) { f(x); f(x + 1); }

//@ case a jump to another statement
__global__ void k() {
    asm volatile("bra OVER;"); //= NOTE asm-scope leaves its asm statement
    asm volatile("OVER:");
}

//@ case the carry flag between statements
//@ repairs
__device__ void add(unsigned (&a)[3], unsigned b) {
    asm("add.cc.u32 %0, %0, %1;" : "+r"(a[0]) : "r"(b)); //@ faulty
    asm("addc.cc.u32 %0, %0, 0;" : "+r"(a[1])); //~ WARNING asm-scope carry flag //@ faulty
    asm("addc.u32 %0, %0, 0;" : "+r"(a[2])); //@ faulty
    asm("add.cc.u32 %0, %0, %3; addc.cc.u32 %1, %1, 0; addc.u32 %2, %2, 0;" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]) : "r"(b)); //@ fixed
}

//@ case the carry flag between wrappers
//@ repairs
__device__ void first(unsigned &a, unsigned b) {
    asm("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b)); //@ faulty
    asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b)); //@ fixed
}
__device__ void next(unsigned &a) {
    asm volatile("addc.u32 %0, %0, 0;" : "+r"(a)); //~ WARNING asm-scope the flag is set here //@ faulty
    asm volatile("addc.u32 %0, %0, 0;" : "+r"(a)); //= NOTE asm-scope carry flag //@ fixed
}
__global__ void k(unsigned *p) { first(p[0], 1); next(p[1]); }

//@ case a carry that nothing sets
__global__ void k(unsigned *p) {
    asm("add.u32 %0, %0, 1; addc.u32 %1, %1, 0;" : "+r"(p[0]), "+r"(p[1])); //~ WARNING asm-scope nothing sets //@ faulty
    asm("add.cc.u32 %0, %0, 1; addc.u32 %1, %1, 0;" : "+r"(p[0]), "+r"(p[1])); //@ fixed
}
