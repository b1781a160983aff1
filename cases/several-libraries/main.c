#include <stdio.h>

enum { N = 10000 };
void add(int *x, int n, int amount);
void multiply(int *x, int n, int factor);

int main(void) {
  static int x[N];
  add(x, N, 2);
  multiply(x, N, 3);
  int sum = 0;
  for (int i = 0; i < N; i++) sum += x[i];
  printf("sum %d\n", sum);
  return 0;
}
