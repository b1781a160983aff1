#pragma omp declare target
int *table;
static int base = 1;
int offset;

static int total(int entry) { return entry + base + offset; }
#pragma omp end declare target

void set_up(int value) {
  table = new int[3]{0, 1, 2};
#pragma omp target enter data map(to : table[0:3])
  offset = value;
#pragma omp target update to(offset)
}

int sample() {
  const int *entries = table;
  int result = 0;
#pragma omp target map(from : result) map(alloc : entries[0:3])
  result = total(entries[2]);
  return result;
}
