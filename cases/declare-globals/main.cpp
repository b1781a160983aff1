#include <cstdio>

void set_up(int value);
int sample();

int main() {
  set_up(5);
  std::printf("value %d\n", sample());
}
