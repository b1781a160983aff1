#pragma omp declare target
int square(int x);
#pragma omp end declare target

void fill(int *values, int n) {
#pragma omp target teams distribute parallel for map(from : values[0:n])
  for (int i = 0; i < n; i++) values[i] = square(i % 10);
}
