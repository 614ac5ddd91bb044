// A library to preload, which makes a program see 64 processors.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

enum { CORES = 64 };

int get_nprocs(void) { return CORES; }

long sysconf(int name) {
  long (*real)(int) = dlsym(RTLD_NEXT, "sysconf");
  return name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF ? CORES : real(name);
}

int sched_getaffinity(pid_t process, size_t size, cpu_set_t *set) {
  CPU_ZERO_S(size, set);
  for (int core = 0; core < CORES; core++) CPU_SET_S(core, size, set);
  return 0;
}
