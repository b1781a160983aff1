#include <stdio.h>

int amplify(int x);

int main(void) {
  printf("amplified %d\n", amplify(7));
  return 0;
}
