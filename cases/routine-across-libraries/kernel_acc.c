#pragma acc routine seq
int cube(int x);

int cube_on_device(int x) {
  int result = 0;
#pragma acc parallel num_gangs(1) copyout(result)
  result = cube(x);
  return result;
}
