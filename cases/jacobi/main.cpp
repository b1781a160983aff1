#include <cstdio>

extern "C" int sweep_on_device(const double *old, double *next, int n);

// Heat flows into a cold rod from its left end, which is held at 16.
int main() {
  constexpr int n = 10000;
  static double first[n], second[n];
  double *u = first, *v = second;
  int status = 0;
#pragma omp target data map(from : u[0:n]) map(alloc : v[0:n])
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++) u[i] = v[i] = i == 0 ? 16 : 0;
#pragma omp target data use_device_ptr(u, v)
    for (int pair = 0; pair < 2 && status == 0; pair++) {
      status = sweep_on_device(u, v, n);
      if (status == 0) status = sweep_on_device(v, u, n);
    }
  }
  if (status != 0) {
    std::fprintf(stderr, "CUDA error %d\n", status);
    return 1;
  }
  std::printf("%g %g %g %g %g %g\n", u[0], u[1], u[2], u[3], u[4], u[5]);
}
