// A plan keeps the address of a workspace that was since regrown and freed, and a later cudaMalloc reuses that address.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%s\n", cudaGetErrorName(e)); exit(1); } } while (0)
constexpr int N = 128;

struct Plan { int *scratch; };
static int *workspace;

static void grow_workspace(size_t bytes) {
    int *bigger;
    CHECK(cudaMalloc(&bigger, bytes));
    CHECK(cudaFree(workspace));
    workspace = bigger;
}

__global__ void fold(const int *in, int *out, Plan plan) {
    int t = threadIdx.x;
    plan.scratch[t] = 2 * in[t]; // BUG: use-after-free
    __syncthreads();
    out[t] = plan.scratch[N - 1 - t] + in[t]; // BUG: use-after-free
}

int main() {
    static int in[N], out[N];
    for (int i = 0; i < N; i++) in[i] = i * 7 + 3;
    grow_workspace(sizeof in);
    Plan plan = {workspace};
    grow_workspace(8 * sizeof in);
#ifdef FIXED
    plan.scratch = workspace;
#endif
    int *d_in, *d_out;
    CHECK(cudaMalloc(&d_in, sizeof in));
    CHECK(cudaMalloc(&d_out, sizeof out));
    CHECK(cudaMemcpy(d_in, in, sizeof in, cudaMemcpyHostToDevice));
    fold<<<1, N>>>(d_in, d_out, plan); // BUG: use-after-free
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(workspace));
    CHECK(cudaFree(d_in));
    CHECK(cudaFree(d_out));
    unsigned sum = 0, bad = 0;
    for (int i = 0; i < N; i++) {
        bad += out[i] != 2 * in[N - 1 - i] + in[i];
        sum = sum * 31 + out[i];
    }
    printf("checksum %u\n%s\n", sum, bad ? "wrong" : "ok");
    return bad != 0;
}

//@ stdout checksum 2342934080
//@ stdout ok
