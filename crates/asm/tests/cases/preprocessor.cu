//@ case a template built with # and ##
#define TEXT(x) #x
#define EXPANDED(x) TEXT(x)
#define TYPE_int s32
#define APPLY(op, type, out, ...) asm(EXPANDED(op.TYPE_##type) " %0, %1;" : "=r"(out) : "r"(__VA_ARGS__))
__device__ void f(int &x) {
    APPLY(negg, int, x, max(x, 1)); //~ ERROR asm-syntax did you mean `neg`? //@ faulty
    APPLY(neg, int, x, max(x, 1)); //@ fixed
}

//@ case a macro that defines functions
#define LOADER(T, suffix, letter) __device__ T load(const T *p) { T v; asm("ld.global.nc." suffix " %0, [%1];" : "=" letter(v) : "l"(p)); return v; }
LOADER(int, "s32", "r")
LOADER(float, "f32", "r") //~ ERROR asm-constraint is a `float` //@ faulty
LOADER(float, "f32", "f") //@ fixed

//@ case a label in a macro that is used twice
//@ repairs
#define CHECK(x) asm("OK: { .reg .pred p; setp.eq.s32 p, %0, 0; @p bra OK; }" :: "r"(x)) //@ faulty
#define CHECK(x) asm("{ OK: .reg .pred p; setp.eq.s32 p, %0, 0; @p bra OK; }" :: "r"(x)) //@ fixed
__global__ void k(int a, int b) {
    CHECK(a);
    CHECK(b); //~ ERROR asm-scope declared twice
}

//@ case optional arguments, and a macro that names itself
#define x x
#define ASM(text, ...) asm volatile(text __VA_OPT__(:) __VA_ARGS__)
#define CALL(f, ...) f("not.b32 %0, %0;", ##__VA_ARGS__)
__device__ void f(int &x) {
    ASM("trap;");
    CALL(ASM); //~ ERROR asm-constraint no operands //@ faulty
    CALL(ASM, "+r"(x)); //@ fixed
}

//@ case every branch of a conditional
//@ repairs
__device__ void f(int &x) {
    asm("add.s32 %0, %0, 1;" //~ WARNING asm-constraint read before
#if MODE == 1
        : "+r"(x)
#elif defined(OTHER) || MODE == 2
        : "+&r"(x)
#else
        : "=r"(x) //@ faulty
        : "+r"(x) //@ fixed
#endif
    );
}

//@ case conditions agree with each other
#ifdef WIDE
typedef long long word;
#else
typedef int word;
#endif
__device__ void f(word &x, int *p) {
#if !defined(WIDE)
    asm("not.b32 %0, %0;" : "+r"(x));
#endif
#if defined(WIDE) && !defined(OLD)
    asm("not.b64 %0, %0;" : "+l"(x));
#endif
#if 0
    asm("don't");
#elif defined(_WIN32) && !defined(_WIN64)
    asm("prefetch.L2 [%0];" :: "r"(p));
#endif
}

//@ case an instruction of a newer PTX
__device__ void f() {
#if PTX_VERSION >= 990 //@ fixed
    asm volatile("teleport.sync.all;"); //= NOTE asm-syntax newer PTX //@ fixed
#endif //@ fixed
    asm volatile("teleport.sync.all;"); //~ ERROR asm-syntax not a PTX instruction //@ faulty
}

//@ case text that only the compiler knows
template <int N> __device__ void f(unsigned &x, unsigned slot) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x%2.shared.b16 {%0}, [%1];" : "=r"(x) : "r"(slot), "n"(N) : "memory"); //= NOTE asm-syntax computes
}
