namespace maths {
#pragma acc routine seq
int square(int x) { return x * x; }
}
