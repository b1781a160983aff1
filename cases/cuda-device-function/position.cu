/* The index of the calling thread in the whole grid. */
extern "C" __device__ int position(void) { return blockIdx.x * blockDim.x + threadIdx.x; }
