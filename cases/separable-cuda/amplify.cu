extern __device__ int gain;
__device__ int amplified;

__global__ void amplify_kernel(int x) { amplified = gain * x; }

extern "C" int amplify(int x) {
  int result = 0;
  amplify_kernel<<<1, 1>>>(x);
  cudaMemcpyFromSymbol(&result, amplified, sizeof result);
  return result;
}
