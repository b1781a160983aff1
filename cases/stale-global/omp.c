#pragma omp declare target
int level;

static int current_level(void) { return level; }
#pragma omp end declare target

int level_seen_by_kernel(void) {
  level = 1;
#pragma omp target update to(level)
  level = 2;
  int seen = -1;
#pragma omp target map(from : seen)
  seen = current_level();
  return seen;
}
