/* Device code, but no kernel. */
#pragma acc routine seq
int clamp(int x) { return x < 0 ? 0 : x; }
