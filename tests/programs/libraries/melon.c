/* A plugin laid out like apple.c, so that other functions come to lie at its addresses. */
#include "case.h"

static int pips;

KEEP int melon_work(int n) { BARRIER(); return n * 5 + pips; }
KEEP void melon_set(int n) { pips = n; BARRIER(); }
KEEP __attribute__((constructor)) void melon_load(void) { melon_set(7); BARRIER(); }
KEEP __attribute__((destructor)) void melon_unload(void) { melon_set(0); BARRIER(); }
KEEP int entry(int n) { return melon_work(n) + 2; }
