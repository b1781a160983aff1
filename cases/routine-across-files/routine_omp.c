#pragma omp declare target
int square(int x) { return x * x; }
#pragma omp end declare target
