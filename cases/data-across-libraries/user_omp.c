#pragma omp declare target
extern int gain;

static int times_gain(int x) { return gain * x; }
#pragma omp end declare target

int amplify(int x) {
  int result = 0;
#pragma omp target map(from : result)
  result = times_gain(x);
  return result;
}
