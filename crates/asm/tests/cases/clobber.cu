//@ case a shared load that is not volatile
//@ repairs
__device__ int peek(unsigned slot) {
    int v;
    asm("ld.shared.s32 %0, [%1];" : "=r"(v) : "r"(slot)); //~ WARNING asm-clobber not `volatile` //@ faulty
    asm volatile("ld.shared.s32 %0, [%1];" : "=r"(v) : "r"(slot) : "memory"); //@ fixed
    return v;
}

//@ case an atomic that may be deleted
//@ repairs
__device__ void count(int *p) {
    int old;
    asm("atom.global.add.s32 %0, [%1], 1;" : "=r"(old) : "l"(p)); //~ WARNING asm-clobber may delete //@ faulty
    asm("atom.global.add.s32 %0, [%1], 1;" : "=r"(old) : "l"(p) : "memory"); //@ fixed
}

//@ case a clock that is not volatile
//@ repairs
__device__ long long now() {
    long long time;
    asm("mov.u64 %0, %%clock64;" : "=l"(time)); //~ WARNING asm-clobber `%clock64` //@ faulty
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(time)); //@ fixed
    return time;
}

//@ case a global load of an array that the kernel writes
//@ repairs
__device__ int load(const int *p) {
    int v;
    asm("ld.global.s32 %0, [%1];" : "=r"(v) : "l"(p)); //~ WARNING asm-clobber writes the same array //@ faulty
    asm("ld.global.s32 %0, [%1];" : "=r"(v) : "l"(p)); //= NOTE asm-clobber unless nothing writes //@ fixed
    return v;
}
__global__ void k(int *a, int *b) {
    a[threadIdx.x] = 1; //@ faulty
    b[threadIdx.x] = 1; //@ fixed
    __syncthreads();
    a[threadIdx.x] = load(a + threadIdx.x + 1);
}

//@ case a wait for a global flag
//@ repairs
__global__ void k(int *flag) {
    int seen, tries = 0;
    do {
        asm("ld.global.s32 %0, [%1];" : "=r"(seen) : "l"(flag)); //~ WARNING asm-clobber this loop waits //@ faulty
    } while (!seen); //@ faulty
        asm("ld.global.s32 %0, [%1];" : "=r"(seen) : "l"(flag)); //= NOTE asm-clobber //@ fixed
    } while (++tries < seen); //@ fixed
}

//@ case a store between plain accesses
//@ repairs
__device__ void put(int *where, int v) {
    asm volatile("st.global.s32 [%0], %1;" :: "l"(where), "r"(v)); //~ WARNING asm-clobber same address //@ faulty
    asm volatile("st.global.s32 [%0], %1;" :: "l"(where), "r"(v)); //= NOTE asm-clobber //@ fixed
}
__global__ void k(int *data, int *out) {
    int *mine = &data[threadIdx.x];
    int x = *mine;
    put(data + threadIdx.x, x + 1);
    __syncthreads(); //@ fixed
    *out = data[threadIdx.x];
}

//@ case a shared store between plain accesses
//@ repairs
__device__ unsigned offset_of(const void *p) {
    unsigned offset;
    asm("{ .reg .u64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }" : "=r"(offset) : "l"(p));
    return offset;
}
__global__ void k(int *out, int t) {
    __shared__ int tile[64];
    tile[t] = 0;
    asm("red.shared.add.s32 [%0], 1;" :: "r"(offset_of(&tile[t]))); //~ WARNING asm-clobber same address //@ faulty
    asm("red.shared.add.s32 [%0], 1;" :: "r"(offset_of(&tile[t + 32]))); //= NOTE asm-clobber //@ fixed
    out[t] = tile[t];
}

//@ case a store to a local variable
//@ repairs
__device__ int f() {
    int x = 1;
    asm("st.s32 [%0], 2;" :: "l"(&x)); //~ WARNING asm-clobber same address //@ faulty
    asm("st.s32 [%0], 2;" :: "l"(&x) : "memory"); //@ fixed
    return x;
}

//@ case a store in a loop with a plain load
//@ repairs
__global__ void k(int *data, int n) {
    for (int i = 0; i < n; i++) {
        asm("st.s32 [%0], %1;" :: "l"(data), "r"(data[0] + 1)); //~ WARNING asm-clobber same address //@ faulty
        asm("st.s32 [%0], %1;" :: "l"(data + i), "r"(data[i] + 1)); //= NOTE asm-clobber //@ fixed
    }
}

//@ case plain accesses in other branches
__global__ void k(int *p, int mode) {
    if (mode == 0) *p = 1;
    else if (mode == 1) asm("st.s32 [%0], 2;" :: "l"(p)); //= NOTE asm-clobber
    else *p = 3;
}

//@ case a misspelt clobber
__device__ void f() {
    asm volatile("membar.gl;" ::: "memroy"); //~ ERROR asm-clobber did you mean //~ NOTE asm-clobber orders //@ faulty
    asm volatile("membar.gl;" ::: "memory"); //@ fixed
}
