//@ case a pointer bound with r
//@ repairs
__device__ float f(const float *from, int i) {
    float v;
    asm("ld.global.nc.f32 %0, [%1];" : "=f"(v) : "r"(from + i)); //~ ERROR asm-constraint write `"l"` //@ faulty
    asm("ld.global.nc.f32 %0, [%1];" : "=f"(v) : "l"(from + i)); //@ fixed
    return v;
}

//@ case a pointer to shared memory bound with r
//@ repairs
__global__ void k(const int *in) {
    __shared__ int tile[4][32];
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
                 :: "r"(&tile[1][threadIdx.x]), //~ ERROR asm-constraint __cvta_generic_to_shared //@ faulty
                 :: "r"((unsigned)__cvta_generic_to_shared(&tile[1][threadIdx.x])), //@ fixed
                    "l"(in) : "memory");
}

//@ case a float bound with r
//@ repairs
__device__ void f(float4 &v) {
    asm("abs.f32 %0, %0;" : "+r"(v.x)); //~ ERROR asm-constraint write `"+f"` //@ faulty
    asm("abs.f32 %0, %0;" : "+f"(v.x)); //@ fixed
}

//@ case a bool bound with r
//@ repairs
__device__ void f(int i, int n) {
    asm("nanosleep.u32 %0;" :: "r"(i < n)); //~ ERROR asm-constraint static_cast<int> //@ faulty
    asm("nanosleep.u32 %0;" :: "r"(int(i < n))); //@ fixed
}

//@ case a narrow literal bound with l
//@ repairs
__device__ void f(unsigned long long &x) {
    asm("add.u64 %0, %0, %1;" : "+l"(x) : "l"(0xffffffff)); //~ ERROR asm-constraint 32-bit integer //@ faulty
    asm("add.u64 %0, %0, %1;" : "+l"(x) : "l"(0x100000000)); //@ fixed
}

//@ case a double literal bound with f
__device__ void f(float &x) {
    asm("mul.f32 %0, %0, %1;" : "+f"(x) : "f"(x * 0.5)); //~ ERROR asm-constraint is a `double` //@ faulty
    asm("mul.f32 %0, %0, %1;" : "+f"(x) : "f"(x * 0.5f)); //@ fixed
}

//@ case a half2 bound whole
//@ repairs
#include <cuda_fp16.h>
__device__ void f(__half2 &x) {
    asm("neg.f16x2 %0, %0;" : "+r"(x)); //~ ERROR asm-constraint is a struct //@ faulty
    asm("neg.f16x2 %0, %0;" : "+r"(*reinterpret_cast<unsigned *>(&x))); //@ fixed
}

//@ case types through aliases, members, auto and shadowing
#include <cstdint>
typedef std::uint64_t word;
using limb = word;
struct Number { int sign; limb limbs[4]; };
__device__ void f(Number *number) {
    auto low = number->limbs[0];
    {
        int low = number->sign; //@ fixed
        asm("nanosleep.u32 %0;" :: "r"(low)); //~ ERROR asm-constraint 64-bit integer
    }
}

//@ case a letter against the instruction
__device__ int f(int x, float y) {
    asm("add.s32 %0, %0, %1;" : "+r"(x) : "f"(y)); //~ ERROR asm-constraint with `"r"` //@ faulty
    asm("add.s32 %0, %0, %1;" : "+r"(x) : "r"((int)y)); //@ fixed
    return x;
}

//@ case a letter of the wrong width for the instruction
template <class T> __device__ void f(T &x) {
    asm("not.b64 %0, %0;" : "+r"(x)); //~ ERROR asm-constraint with `"l"` //@ faulty
    asm("not.b32 %0, %0;" : "+r"(x)); //@ fixed
}
__global__ void k(int *p) { f(*p); }

//@ case an operand as a guard
__device__ void f(int go) {
    asm("@%0 trap;" :: "r"(go)); //~ ERROR asm-constraint setp //@ faulty
    asm("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p trap; }" :: "r"(go)); //@ fixed
}

//@ case the host's letter for a constant
//@ repairs
__device__ void f() {
    asm("cp.async.wait_group %0;" :: "i"(2) : "memory"); //~ ERROR asm-constraint write `"n"` //@ faulty
    asm("cp.async.wait_group %0;" :: "n"(2) : "memory"); //@ fixed
}

//@ case a variable bound as a constant
template <int STAGES> __device__ __forceinline__ void f(int pending) {
    const int spare = 1;
    asm("cp.async.wait_group %0;" :: "n"(pending - spare) : "memory"); //~ ERROR asm-constraint `pending` is a variable //@ faulty
    asm("cp.async.wait_group %0;" :: "n"(STAGES - spare + 0 * sizeof(pending)) : "memory"); //@ fixed
}
__global__ void k() { f<2>(2); }

//@ case an output with no sign
__device__ void f(int &x) {
    asm("mov.u32 %0, %%laneid;" : "r"(x)); //~ ERROR asm-constraint no `=` or `+` //@ faulty
    asm("mov.u32 %0, %%laneid;" : "=r"(x)); //@ fixed
}

//@ case an output among the inputs
__device__ void f(int &x) {
    asm("mov.u32 %0, %%laneid;" :: "=r"(x)); //~ ERROR asm-constraint list of inputs //@ faulty
    asm("mov.u32 %0, %%laneid;" : "=r"(x)); //@ fixed
}

//@ case a number past the last operand
__device__ void f(int &x, int y) {
    asm("add.s32 %0, %1, %2;" : "+r"(x) : "r"(y)); //~ ERROR asm-constraint no operand `%2` //@ faulty
    asm("add.s32 %0, %0, %1;" : "+r"(x) : "r"(y)); //@ fixed
}

//@ case a number written twice
__device__ void f(int &x, int a, int b) {
    asm("min.s32 %0, %1, %1;" : "=r"(x) : "r"(a), "r"(b)); //~ WARNING asm-constraint `%1` twice //@ faulty
    asm("min.s32 %0, %1, %2;" : "=r"(x) : "r"(a), "r"(b)); //@ fixed
}

//@ case numbers in the order of the source
__device__ void f(int &x, int a) {
    asm("mov.b32 %1, %0;" : "=r"(x) : "r"(a)); //~ WARNING asm-constraint numbered first //@ faulty
    asm("mov.b32 %0, %1;" : "=r"(x) : "r"(a)); //@ fixed
}

//@ case an output that is never written
__device__ void f(int *p, int v) {
    asm volatile("st.u32 [%1], %0;" : "=r"(v) : "l"(p) : "memory"); //~ WARNING asm-constraint only reads it //@ faulty
    asm volatile("st.u32 [%1], %0;" :: "r"(v), "l"(p) : "memory"); //@ fixed
}

//@ case accumulators that are write-only
//@ repairs
__device__ void f(int (&d)[2], unsigned a, unsigned b) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" //~ WARNING asm-constraint the other outputs
        : "=r"(d[0]), "=r"(d[1]) //@ faulty
        : "+r"(d[0]), "+r"(d[1]) //@ fixed
        : "r"(a), "r"(b));
}

//@ case wgmma that does not accumulate
//@ repairs
__device__ void f(float (&d)[4], unsigned long long a, unsigned long long b) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %6, 0;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, p, 1, 1, 0, 0; }" //~ WARNING asm-constraint read before
                 : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
                 : "l"(a), "l"(b), "n"(1) : "memory"); //@ faulty
                 : "l"(a), "l"(b), "n"(0) : "memory"); //@ fixed
}

//@ case a guarded write to a variable with a value
//@ repairs
__device__ int f(int x) {
    int y = 7;
    asm("{ .reg .pred p; setp.gt.s32 p, %1, 0; @p mov.s32 %0, 1; }" : "=r"(y) : "r"(x)); //~ WARNING asm-constraint not always written //@ faulty
    asm("{ .reg .pred p; setp.gt.s32 p, %1, 0; @p mov.s32 %0, 1; @!p mov.s32 %0, %1; }" : "=r"(y) : "r"(x)); //@ fixed
    return y;
}

//@ case a branch around the write
//@ repairs
__device__ int f(int x) {
    int y;
    y = 7;
    asm("{ .reg .pred p; setp.gt.s32 p, %1, 0; @p bra SKIP; mov.s32 %0, 1; SKIP: }" //~ WARNING asm-constraint not always written
        : "=r"(y) : "r"(x)); //@ faulty
        : "+r"(y) : "r"(x)); //@ fixed
    return y;
}

//@ case a guarded write to a variable with no value
__device__ int f(int x) {
    int y;
    asm("{ .reg .pred p; setp.gt.s32 p, %1, 0; @p mov.s32 %0, 1; }" : "=r"(y) : "r"(x)); //= NOTE asm-constraint not always written
    return x > 0 ? y : 0;
}

//@ case an input as scratch
//@ repairs
__device__ int f(int row, int column) {
    int cell;
    asm("shl.b32 %1, %1, 4; add.s32 %0, %1, %2;" : "=r"(cell) : "r"(row), "r"(column)); //~ WARNING asm-constraint input `%1` is written //@ faulty
    asm("shl.b32 %1, %1, 4; add.s32 %0, %1, %2;" : "=r"(cell), "+&r"(row) : "r"(column)); //@ fixed
    return cell;
}

//@ case a result bound as an input
__device__ unsigned f() {
    unsigned time = 0;
    asm volatile("mov.u32 %0, %%clock;" :: "r"(time)); //~ WARNING asm-constraint make it an output //@ faulty
    asm volatile("mov.u32 %0, %%clock;" : "=r"(time)); //@ fixed
    return time;
}

//@ case an output written early
//@ repairs
__device__ unsigned gray(unsigned x) {
    unsigned y;
    asm("shr.u32 %0, %1, 1; xor.b32 %0, %0, %1;" : "=r"(y) : "r"(x)); //~ WARNING asm-constraint becomes the input //@ faulty
    asm("shr.u32 %0, %1, 1; xor.b32 %0, %0, %1;" : "=&r"(y) : "r"(x)); //@ fixed
    return y;
}
__device__ unsigned scramble(unsigned x, int rounds) {
    while (rounds--) x = gray(x);
    return x;
}

//@ case an early output that no rolled loop feeds back
__device__ unsigned gray(unsigned x) {
    unsigned y;
    asm("shr.u32 %0, %1, 1; xor.b32 %0, %0, %1;" : "=r"(y) : "r"(x)); //= NOTE asm-constraint last read
    return y;
}
__device__ unsigned scramble(unsigned x) {
#pragma unroll
    for (int round = 0; round < 4; round++) x = gray(x);
    return x;
}

//@ case limbs that cross
//@ repairs
__device__ uint2 add(uint2 a, uint2 b) {
    uint2 sum;
    asm("add.cc.u32 %0, %2, %4; addc.u32 %1, %3, %5;" : "=r"(sum.x), "=r"(sum.y) : "r"(a.y), "r"(a.x), "r"(b.x), "r"(b.y)); //~ WARNING asm-constraint `%3` //@ faulty
    asm("add.cc.u32 %0, %2, %4; addc.u32 %1, %3, %5;" : "=r"(sum.x), "=r"(sum.y) : "r"(a.x), "r"(a.y), "r"(b.x), "r"(b.y)); //= NOTE asm-constraint //@ fixed
    return sum;
}
__global__ void k(uint2 *all, int n) {
    uint2 total = all[0];
    for (int i = 1; i < n; i++) total = add(total, all[i]);
    all[0] = total;
}

//@ case a read-write output that is also an input
//@ repairs
__device__ void triple(int &x, int y) {
    asm("add.s32 %0, %0, %1; add.s32 %0, %0, %1;" : "+r"(x) : "r"(y)); //~ WARNING asm-constraint `"+&r"`
}
__global__ void k(int *p) {
    int x = p[0], y = p[1];
    triple(x, x); //@ faulty
    triple(x, y); //@ fixed
    p[0] = x;
}
