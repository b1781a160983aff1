#include <stdio.h>

int level_seen_by_kernel(void);

int main(void) {
  printf("level %d\n", level_seen_by_kernel());
  return 0;
}
