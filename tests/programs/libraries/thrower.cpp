/* A plugin that throws at its caller. */
#include "case.h"

KEEP void check_even(int n) { if (n % 2) throw n; BARRIER(); }
KEEP int entry(int n) { check_even(n); return n / 2; }
