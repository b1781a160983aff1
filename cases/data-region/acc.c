static void step(double *grid, int n) {
#pragma acc parallel loop copy(grid[0:n])
  for (int i = 0; i < n; i++) grid[i] += 1;
}

void simulate(double *grid, int n, int steps) {
#ifdef DATA_REGION
#pragma acc data copy(grid[0:n])
#endif
  for (int i = 0; i < steps; i++) step(grid, n);
}
