#include <stdio.h>

enum { N = 10000 };
void saxpy(int n, float a, const float *x, float *y);

int main(void) {
  static float x[N], y[N];
  for (int i = 0; i < N; i++) x[i] = 2, y[i] = 1;
  saxpy(N, 2, x, y);
  double sum = 0;
  for (int i = 0; i < N; i++) sum += y[i];
  printf("sum %.0f\n", sum);
  return 0;
}
