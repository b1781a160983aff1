__global__ void scale(double *x, int n, double factor) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= factor;
}

/* Waits for the kernel, because the directive runtime may copy the result on another stream. */
extern "C" int scale_on_device(double *x, int n, double factor) {
  scale<<<(n + 127) / 128, 128>>>(x, n, factor);
  cudaError_t launched = cudaGetLastError();
  return launched != cudaSuccess ? launched : cudaDeviceSynchronize();
}
