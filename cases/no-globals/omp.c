#pragma omp declare target
static int total(const int *table, int base, int offset) { return table[2] + base + offset; }
#pragma omp end declare target

int sample(const int *table, int n, int base, int offset) {
  int result = 0;
#pragma omp target map(to : table[0:n]) map(from : result)
  result = total(table, base, offset);
  return result;
}
