void multiply(int *x, int n, int factor) {
#pragma omp target teams distribute parallel for map(tofrom : x[0:n])
  for (int i = 0; i < n; i++) x[i] *= factor;
}
