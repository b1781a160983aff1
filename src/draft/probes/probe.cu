#include <cstdio>

__device__ int value;
__global__ void set() { value = 1; }

int main() {
  int result = 0;
  set<<<1, 1>>>();
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaMemcpyFromSymbol(&result, value, sizeof result);
  if (status != cudaSuccess) std::fprintf(stderr, "error: %s\n", cudaGetErrorString(status));
  return !result;
}
