int level;
#pragma acc declare create(level)

#pragma acc routine seq
static int current_level(void) { return level; }

int level_seen_by_kernel(void) {
  level = 1;
#pragma acc update device(level)
  level = 2;
  int seen = -1;
#pragma acc parallel num_gangs(1) copyout(seen)
  seen = current_level();
  return seen;
}
