// Calls `run` of kernels.cu: linked in, or from the library named by the second argument, which is loaded twice.
#include <dlfcn.h>
#include <stdlib.h>

extern "C" void run(int threads);

int main(int, char **arguments) {
#ifdef DLOPEN
  for (int threads : (int[]){4, atoi(arguments[1])}) {
    void *library = dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL);
    ((void (*)(int))dlsym(library, "run"))(threads);
    dlclose(library);
  }
#else
  run(atoi(arguments[1]));
#endif
}
