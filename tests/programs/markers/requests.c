// Many markers, of which those of request 617 are in by far the slowest call.
#include <stdio.h>
#include <unistd.h>

#include "../../../include/fgraph.h"

#define APART __attribute__((noinline, noipa))

APART void row(int number, const char *text) { FGRAPH_MARK(row, number, text); }

APART void request(int id)
{
    char text[64];
    FGRAPH_MARK(begin, id);
    for (int number = 0; number < (id == 617 ? 500 : 1); number++) {
        snprintf(text, sizeof text, "row %d of a request with the id %d", number, id);
        row(number, text);
    }
    if (id == 617)
        usleep(400000);
}

int main(void)
{
    FGRAPH_MARK(start);
    for (int id = 0; id < 1000; id++)
        request(id);
    return 0;
}
