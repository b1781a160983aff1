#include <stdio.h>

enum { BLOCKS = 4, THREADS = 128, N = BLOCKS * THREADS };

#pragma omp declare target
int position(void);
#pragma omp end declare target

int main(void) {
  int seen[N];
#pragma omp target teams distribute parallel for num_teams(BLOCKS) thread_limit(THREADS) map(from : seen)
  for (int i = 0; i < N; i++) seen[i] = position();
  int highest = 0;
  for (int i = 0; i < N; i++) highest = seen[i] > highest ? seen[i] : highest;
  printf("more than one block: %s\n", highest >= THREADS ? "yes" : "no");
  return 0;
}
