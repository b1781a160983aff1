#include <cstdio>

template <int Order> struct Rule {
  static double weight;
};

template <> double Rule<2>::weight = 0.5;
#pragma acc declare copyin(Rule<2>::weight)

#pragma acc routine seq
static double weighted(double x) { return Rule<2>::weight * x; }

int main() {
  double result = 0;
#pragma acc parallel num_gangs(1) copyout(result)
  result = weighted(84);
  std::printf("weighted %g\n", result);
}
