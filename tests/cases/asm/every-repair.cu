// One fault of each further kind that `--fix` repairs. The repaired kernel computes what plain C++ does on the host.
#include <cuda_fp16.h>
#include <stdio.h>

#define ACCUMULATE(sum, x) \
    asm("add.u32 %0, %0, %1;" \
        : "=r"(sum) : "r"(x))

__device__ void put(unsigned *where, unsigned value) {
    asm volatile("st.global.u32 [%0], %1;" :: "l"(where), "r"(value)); //~ WARNING asm-clobber no `"memory"` clobber
}

__device__ unsigned bump(unsigned x) {
    asm(R"(.reg .b32 t; shl.b32 t, %0, 1; or.b32 %0, t, 1;)" : "+r"(x)); //~ ERROR asm-scope outside braces
    return x;
}

constexpr int RESULTS = 14;

__global__ void compute(unsigned x, unsigned *out) {
    unsigned a = x, b = x, c = x, d = x, e = x, sum = 5;
    asm(“popc.b32 %0, %0;” : “+r”(a)); //~ ERROR asm-syntax curly quotes
    asm("not.b32 %0, %0" : "+r"(b)); //~ ERROR asm-syntax expected `;`
    asm("add.s32 %0, %0, –1;" : "+r"(c)); //~ ERROR asm-syntax not ASCII
    asm("not.b32 %0, %0; // flip"
        "add.u32 %0, %0, 1;" : "+r"(d)); //~ WARNING asm-syntax comment
    asm("shl.b32 %0, %0, %1;" : "+r"(e) : "i"(3)); //~ ERROR asm-constraint write `"n"`
    asm volatile("{ .reg .u32 lane; mov.u32 lane, %%laneid; }"); //~ ERROR asm-syntax no operands
    ACCUMULATE(sum, x); //~ WARNING asm-constraint read before it is written
    out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = sum;

    asm("add.u32 %0, %1, 7;" : "=r"(out[6]) : "r"(x > 3)); //~ ERROR asm-constraint static_cast<int>
    float real = x % 100;
    asm("add.f32 %0, %0, %0;" : "+r"(real)); //~ ERROR asm-constraint write `"+f"`
    out[7] = real;
    __half2 pair = __floats2half2_rn(-3, 1);
    asm("neg.f16x2 %0, %0;" : "+r"(pair)); //~ ERROR asm-constraint is a struct
    out[8] = __low2float(pair);

    __shared__ unsigned slot;
    asm volatile("st.shared.u32 [%0], %1;" :: "r"(&slot), "r"(x) : "memory"); //~ ERROR asm-constraint offset
    out[9] = slot;

    unsigned low = x, high = 1;
    asm("add.cc.u32 %0, %0, %0;" : "+r"(low));
    asm("addc.u32 %0, %0, 0;" : "+r"(high)); //~ WARNING asm-scope carry flag
    out[10] = high;
    out[11] = bump(bump(x));

    out[12] = 1;
    put(out + 12, 2);
    out[13] = out[12];
}

int main() {
    const unsigned x = 0x9e3779b9;
    const unsigned expected[RESULTS] = {20, ~x, x - 1, -x, x << 3, x + 5, 8, x % 100 * 2, 3, x, 2, x * 4 + 3, 2, 2};
    unsigned *out;
    cudaMallocManaged(&out, sizeof expected);
    compute<<<1, 1>>>(x, out);
    cudaDeviceSynchronize();
    for (int i = 0; i < RESULTS; i++)
        if (out[i] != expected[i]) printf("result %d is %u, not %u\n", i, out[i], expected[i]);
    printf("done\n");
    cudaFree(out);
}

//@ lint
//@ repairable
//@ stdout done
