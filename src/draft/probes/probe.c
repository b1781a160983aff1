#ifdef _OPENMP
#include <omp.h>
#endif

int main(void) {
  int value = 0;
#ifdef _OPENACC
#pragma acc parallel copy(value)
#else
#pragma omp target map(value)
#endif
  value = 1;
  return !value;
}
