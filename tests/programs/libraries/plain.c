// A library for calls to go into.
#include <stdlib.h>

int twice(int number) { return 2 * number; }
int is_twice(int (*function)(int)) { return function == twice; }
int apply(int (*function)(int)) { return function(1) + function(2); }

static int chosen(void) { return 42; }
static int (*choose(void))(void) { return chosen; }
int indirect(void) __attribute__((ifunc("choose")));
