namespace constants {
extern int gain;
#pragma acc declare copyin(gain)
}

#pragma acc routine seq
static int times_gain(int x) { return constants::gain * x; }

extern "C" int amplify(int x) {
  int result = 0;
#pragma acc parallel num_gangs(1) copyout(result)
  result = times_gain(x);
  return result;
}
