#include <stdio.h>

enum { BLOCKS = 4, THREADS = 128, N = BLOCKS * THREADS };

#pragma acc routine seq
int position(void);

int main(void) {
  int seen[N];
#pragma acc parallel loop gang vector num_gangs(BLOCKS) vector_length(THREADS) copyout(seen)
  for (int i = 0; i < N; i++) seen[i] = position();
  int highest = 0;
  for (int i = 0; i < N; i++) highest = seen[i] > highest ? seen[i] : highest;
  printf("more than one block: %s\n", highest >= THREADS ? "yes" : "no");
  return 0;
}
