namespace constants {
int gain = 6;
#pragma acc declare copyin(gain)
}
