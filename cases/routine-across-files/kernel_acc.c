#pragma acc routine seq
int square(int x);

void fill(int *values, int n) {
#pragma acc parallel loop copyout(values[0:n])
  for (int i = 0; i < n; i++) values[i] = square(i % 10);
}
