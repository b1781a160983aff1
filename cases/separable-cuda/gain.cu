__device__ int gain = 6;
