#include <iostream>
#include <numeric>
#include <vector>

extern "C" void triple(double *x, int n);

int main() {
  std::vector<double> x(10000, 1);
  triple(x.data(), static_cast<int>(x.size()));
  std::cout << "sum " << std::accumulate(x.begin(), x.end(), 0.0) << '\n';
}
