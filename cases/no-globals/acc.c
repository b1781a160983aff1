#pragma acc routine seq
static int total(const int *table, int base, int offset) { return table[2] + base + offset; }

int sample(const int *table, int n, int base, int offset) {
  int result = 0;
#pragma acc parallel num_gangs(1) copyin(table[0:n]) copyout(result)
  result = total(table, base, offset);
  return result;
}
