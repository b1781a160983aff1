int scale_on_device(double *x, int n, double factor);

int compute(double *x, int n) {
  int status;
#pragma omp target data map(from : x[0:n])
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++) x[i] = i;
#pragma omp target data use_device_ptr(x)
    status = scale_on_device(x, n, 2);
  }
  return status;
}
