// The same program, with an exception that leaves a scope.
#include "steer.c"
