#include <stdlib.h>

#pragma omp declare target
int *samples;

/* Answers -1 rather than crashing, so that a null pointer shows in the output. */
static int read_sample(int index) { return samples ? samples[index] : -1; }
#pragma omp end declare target

int last_sample(int n) {
  samples = malloc(n * sizeof(int));
  for (int i = 0; i < n; i++) samples[i] = 3 * i;
#pragma omp target enter data map(to : samples[0:n])
  int result = 0;
#pragma omp target map(from : result)
  result = read_sample(n - 1);
  return result;
}
