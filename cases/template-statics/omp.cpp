#include <cstdio>

template <int Order> struct Rule {
  static double weight;
};

template <> double Rule<2>::weight = 0.5;
#pragma omp declare target(Rule<2>::weight)

#pragma omp declare target
static double weighted(double x) { return Rule<2>::weight * x; }
#pragma omp end declare target

int main() {
  double result = 0;
#pragma omp target map(from : result)
  result = weighted(84);
  std::printf("weighted %g\n", result);
}
