#include <stdio.h>

void set_up(int value);
int sample(void);

int main(void) {
  set_up(5);
  printf("value %d\n", sample());
  return 0;
}
