#include <stdio.h>

enum { N = 10000 };
void simulate(double *grid, int n, int steps);

int main(void) {
  static double grid[N];
  simulate(grid, N, 5);
  double sum = 0;
  for (int i = 0; i < N; i++) sum += grid[i];
  printf("sum %.0f\n", sum);
  return 0;
}
