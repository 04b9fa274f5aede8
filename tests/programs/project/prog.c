/* A project for each build system. Both the header and the sites must come from `fgraph flags`. */
#include <fgraph.h>
#include <stdio.h>

__attribute__((noinline)) void greet(void) { puts("hello"); }

int main(void) {
    FGRAPH_SCOPE();
    greet();
    return 0;
}
