/* Device code, but no kernel. */
#pragma omp declare target
int clamp(int x) { return x < 0 ? 0 : x; }
#pragma omp end declare target
