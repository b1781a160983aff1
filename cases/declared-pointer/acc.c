#include <stdlib.h>

int *samples;
#pragma acc declare create(samples)

/* Answers -1 rather than crashing, so that a null pointer shows in the output. */
#pragma acc routine seq
static int read_sample(int index) { return samples ? samples[index] : -1; }

int last_sample(int n) {
  samples = malloc(n * sizeof(int));
  for (int i = 0; i < n; i++) samples[i] = 3 * i;
#pragma acc enter data copyin(samples[0:n])
  int result = 0;
#pragma acc parallel num_gangs(1) copyout(result)
  result = read_sample(n - 1);
  return result;
}
