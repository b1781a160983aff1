/* Runs the `main` of a shared object. This program knows nothing of offloading. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *program = dlopen("./main.so", RTLD_NOW);
  void *entry = program ? dlsym(program, "main") : NULL;
  /* NVHPC's Fortran keeps `main` in its start-up code, and names the program itself MAIN_. */
  void *fortran = program && !entry ? dlsym(program, "MAIN_") : NULL;
  if (fortran) return ((void (*)(void))fortran)(), 0;
  if (entry) return ((int (*)(int, char **))entry)(argc, argv);
  fprintf(stderr, "error while loading shared libraries: %s\n", program ? "main.so has no main" : dlerror());
  return 127;
}
