// No fault: structs whose padding was never written are copied whole, repacked and used field by field.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 64;
struct alignas(4) Small { short weight; char kind; };
struct alignas(8) Wide { int total; char kind; };

__global__ void set_weights(Small *small, Wide *wide) {
    small[threadIdx.x].weight = 3 * threadIdx.x;
    wide[threadIdx.x].total = 1000 + threadIdx.x;
}

__global__ void set_kinds(Small *small, Wide *wide) {
    small[threadIdx.x].kind = threadIdx.x % 3;
    wide[threadIdx.x].kind = threadIdx.x % 2;
}

__global__ void merge(const Small *small, const Wide *wide, Small *small_out, Wide *wide_out) {
    Small s = small[threadIdx.x];
    Wide w = wide[threadIdx.x];
    if (s.kind) w.total += s.weight;
    w.kind += 1;
    small_out[N - 1 - threadIdx.x] = s;
    wide_out[N - 1 - threadIdx.x] = w;
}

int main() {
    static Small small[N];
    static Wide wide[N];
    Small *d_small;
    Wide *d_wide;
    CHECK(cudaMalloc(&d_small, 2 * sizeof small));
    CHECK(cudaMalloc(&d_wide, 2 * sizeof wide));
    set_weights<<<1, N>>>(d_small, d_wide);
    set_kinds<<<1, N>>>(d_small, d_wide);
    merge<<<1, N>>>(d_small, d_wide, d_small + N, d_wide + N);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(small, d_small + N, sizeof small, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(wide, d_wide + N, sizeof wide, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(d_small));
    CHECK(cudaFree(d_wide));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        int t = N - 1 - i;
        bad += small[i].weight != 3 * t || wide[i].kind != t % 2 + 1 || wide[i].total != 1000 + t + (t % 3 ? 3 * t : 0);
        sum = sum * 31 + wide[i].total;
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 86518851
//@ stdout ok
