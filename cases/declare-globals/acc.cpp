int *table;
#pragma acc declare create(table)
static int base = 1;
#pragma acc declare copyin(base)
int offset;
#pragma acc declare create(offset)

#pragma acc routine seq
static int total(int entry) { return entry + base + offset; }

void set_up(int value) {
  table = new int[3]{0, 1, 2};
#pragma acc enter data copyin(table[0:3])
  offset = value;
#pragma acc update device(offset)
}

int sample() {
  const int *entries = table;
  int result = 0;
#pragma acc parallel num_gangs(1) copyout(result) present(entries[0:3])
  result = total(entries[2]);
  return result;
}
