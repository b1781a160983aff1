int scale_on_device(double *x, int n, double factor);

int compute(double *x, int n) {
  int status;
#pragma acc data copyout(x[0:n])
  {
#pragma acc parallel loop
    for (int i = 0; i < n; i++) x[i] = i;
#pragma acc host_data use_device(x)
    status = scale_on_device(x, n, 2);
  }
  return status;
}
