namespace maths {
#pragma acc routine seq
int square(int x);
}

extern "C" void fill(int *values, int n) {
#pragma acc parallel loop copyout(values[0:n])
  for (int i = 0; i < n; i++) values[i] = maths::square(i % 10);
}
