#include <stdio.h>

enum { N = 10000 };
int compute(double *x, int n);

int main(void) {
  static double x[N];
  int status = compute(x, N);
  if (status != 0) {
    fprintf(stderr, "CUDA error %d\n", status);
    return 1;
  }
  double sum = 0;
  for (int i = 0; i < N; i++) sum += x[i];
  printf("sum %.0f\n", sum);
  return 0;
}
