#include <stdio.h>

int cube_on_device(int x);

int main(void) {
  printf("cube %d\n", cube_on_device(7));
  return 0;
}
