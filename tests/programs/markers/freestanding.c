// As in a kernel: no C library, no vector registers, and a link that discards what it can.
#include "../../../include/fgraph.h"

void _start(long number, const char *name) { FGRAPH_MARK(boot, number, name); }
