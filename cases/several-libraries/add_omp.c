int clamp(int x);

void add(int *x, int n, int amount) {
  amount = clamp(amount);
#pragma omp target teams distribute parallel for map(tofrom : x[0:n])
  for (int i = 0; i < n; i++) x[i] += amount;
}
