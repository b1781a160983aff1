#include <iostream>
#include <numeric>
#include <vector>

extern "C" void fill(int *values, int n);

int main() {
  std::vector<int> values(10000);
  fill(values.data(), static_cast<int>(values.size()));
  std::cout << "sum " << std::accumulate(values.begin(), values.end(), 0) << '\n';
}
