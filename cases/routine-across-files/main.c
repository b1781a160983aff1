#include <stdio.h>

enum { N = 10000 };
void fill(int *values, int n);

int main(void) {
  static int values[N];
  fill(values, N);
  int sum = 0;
  for (int i = 0; i < N; i++) sum += values[i];
  printf("sum %d\n", sum);
  return 0;
}
