// Must not compile, given VALUES.
#include "../../../include/fgraph.h"

void unfit(int a, long double wide) { FGRAPH_MARK(unfit, VALUES); }
