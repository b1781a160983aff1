#include <math.h>
#include <stdio.h>

enum { N = 10000 };

int main(void) {
  static double wave[N];
#pragma omp target teams distribute parallel for map(from : wave)
  for (int i = 0; i < N; i++) wave[i] = sin((i + 0.5) / N);
  double area = 0;
  for (int i = 0; i < N; i++) area += wave[i] / N;
  printf("area %.10f\n", area);
  return 0;
}
