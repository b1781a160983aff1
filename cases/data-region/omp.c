static void step(double *grid, int n) {
#pragma omp target teams distribute parallel for map(tofrom : grid[0:n])
  for (int i = 0; i < n; i++) grid[i] += 1;
}

void simulate(double *grid, int n, int steps) {
#ifdef DATA_REGION
#pragma omp target data map(tofrom : grid[0:n])
#endif
  for (int i = 0; i < steps; i++) step(grid, n);
}
