#include <stdio.h>

int last_sample(int n);

int main(void) {
  printf("last %d\n", last_sample(10000));
  return 0;
}
