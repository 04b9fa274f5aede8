/* A library that looks up the definition after its own, by a tail call. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "case.h"

KEEP void *next_definition(const char *name) { return dlsym(RTLD_NEXT, name); }
KEEP int entry(int n) { return ((int (*)(int))next_definition("entry"))(n) + 100; }
