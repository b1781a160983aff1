void multiply(int *x, int n, int factor) {
#pragma acc parallel loop copy(x[0:n])
  for (int i = 0; i < n; i++) x[i] *= factor;
}
