#include <stdio.h>

int sample(const int *table, int n, int base, int offset);

int main(void) {
  static const int table[10000] = {0, 1, 2};
  printf("value %d\n", sample(table, 10000, 1, 5));
  return 0;
}
