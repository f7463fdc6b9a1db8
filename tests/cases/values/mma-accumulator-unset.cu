// The accumulator of an mma loop is never zeroed before the first multiply adds to it.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int STEPS = 2, N = 8 * 8;

// Each step holds an 8x16 tile of A by rows, then a 16x8 tile of B by columns, in signed bytes.
__global__ void multiply_tiles(const unsigned *tiles, int2 *out, int steps) {
    int lane = threadIdx.x;
#ifdef FIXED
    int left = 0, right = 0;
#else
    int left, right; // BUG: uninit-register
#endif
    for (int s = 0; s < steps; s++) {
        unsigned a = tiles[s * 64 + lane], b = tiles[s * 64 + 32 + lane];
        asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" // BUG: uninit-register
                     : "+r"(left), "+r"(right) : "r"(a), "r"(b)); // BUG: uninit-register
    }
    out[lane] = make_int2(left, right); // BUG: uninit-register
}

int main() {
    static signed char in[STEPS * 256];
    static int out[N];
    for (int i = 0; i < STEPS * 256; i++) in[i] = i * 5 % 13 - 6;
    signed char *d_in;
    int *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    multiply_tiles<<<1, 32>>>((const unsigned *)d_in, (int2 *)d_out, STEPS);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        int want = 0;
        for (int s = 0; s < STEPS; s++)
            for (int k = 0; k < 16; k++) want += in[s * 256 + i / 8 * 16 + k] * in[s * 256 + 128 + i % 8 * 16 + k];
        bad += out[i] != want;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 1330538045
//@ stdout ok
