// The padding token has an id one past the embedding table and trips a device-side assert.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 32, WORDS = 50, PAD = WORDS;
#ifdef FIXED
constexpr int TABLE_ROWS = WORDS + 1;
#else
constexpr int TABLE_ROWS = WORDS;
#endif

__global__ void fill_table(int *table) { table[threadIdx.x] = 11 * threadIdx.x + 5; }

__global__ void embed(const int *ids, const int *table, int rows, int *out) {
    int id = ids[threadIdx.x];
    assert(id >= 0 && id < rows); // BUG: trap
    out[threadIdx.x] = table[id];
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i < N - 1 ? i * 3 % WORDS : PAD;
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    int *d_table;
    CHECK(cudaMalloc(&d_table, TABLE_ROWS * sizeof(int)));
    fill_table<<<1, TABLE_ROWS>>>(d_table);
    embed<<<1, N>>>(d_in, d_table, TABLE_ROWS, d_out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_table));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != 11 * in[i] + 5;
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 1872032631
//@ stdout ok
