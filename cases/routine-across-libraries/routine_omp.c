#pragma omp declare target
int cube(int x) { return x * x * x; }
#pragma omp end declare target
