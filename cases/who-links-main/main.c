#include <stdio.h>

enum { N = 10000 };
void triple(double *x, int n);

int main(void) {
  static double x[N];
  for (int i = 0; i < N; i++) x[i] = 1;
  triple(x, N);
  double sum = 0;
  for (int i = 0; i < N; i++) sum += x[i];
  printf("sum %.0f\n", sum);
  return 0;
}
