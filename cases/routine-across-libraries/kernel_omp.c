#pragma omp declare target
int cube(int x);
#pragma omp end declare target

int cube_on_device(int x) {
  int result = 0;
#pragma omp target map(from : result)
  result = cube(x);
  return result;
}
