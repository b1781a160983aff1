#pragma omp declare target
int gain = 6;
#pragma omp end declare target
