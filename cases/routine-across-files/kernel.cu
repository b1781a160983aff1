__device__ int square(int x);

__global__ void fill_kernel(int *values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] = square(i % 10);
}

extern "C" void fill(int *values, int n) {
  int *on_device;
  cudaMalloc(&on_device, n * sizeof(int));
  fill_kernel<<<(n + 127) / 128, 128>>>(on_device, n);
  cudaMemcpy(values, on_device, n * sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(on_device);
}
