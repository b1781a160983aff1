#include <vector>

int main() {
  std::vector<int> values(1);
  int *value = values.data();
#pragma omp target map(value[0:1])
  value[0] = 1;
  return !values[0];
}
