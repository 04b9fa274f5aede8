// A plugin with a marker and a library call.
#include <unistd.h>

#include "../../../include/fgraph.h"

int plugin(int round)
{
    FGRAPH_MARK(plugged, round);
    return round + getppid();
}
