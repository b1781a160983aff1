__global__ void sweep(const double *old, double *next, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0 && i < n - 1) next[i] = (old[i - 1] + old[i + 1]) / 2;
}

// Waits for the kernel, because OpenMP and CUDA use different streams.
extern "C" int sweep_on_device(const double *old, double *next, int n) {
  sweep<<<(n + 127) / 128, 128>>>(old, next, n);
  cudaError_t launched = cudaGetLastError();
  return launched != cudaSuccess ? launched : cudaDeviceSynchronize();
}
