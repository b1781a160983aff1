#pragma omp declare target
namespace constants {
extern int gain;
}

static int times_gain(int x) { return constants::gain * x; }
#pragma omp end declare target

extern "C" int amplify(int x) {
  int result = 0;
#pragma omp target map(from : result)
  result = times_gain(x);
  return result;
}
