/* A plugin with a constructor and a destructor. */
#include "case.h"

static int seed;

KEEP int apple_work(int n) { BARRIER(); return n * 3 + seed; }
KEEP void apple_set(int n) { seed = n; BARRIER(); }
KEEP __attribute__((constructor)) void apple_load(void) { apple_set(5); BARRIER(); }
KEEP __attribute__((destructor)) void apple_unload(void) { apple_set(0); BARRIER(); }
KEEP int entry(int n) { return apple_work(n) + 1; }
