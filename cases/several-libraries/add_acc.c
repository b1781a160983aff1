int clamp(int x);

void add(int *x, int n, int amount) {
  amount = clamp(amount);
#pragma acc parallel loop copy(x[0:n])
  for (int i = 0; i < n; i++) x[i] += amount;
}
