/* Makes BEFORE calls, prints its pid, waits for its input to end, and makes AFTER calls.
   usage: patient BEFORE AFTER */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "case.h"

static long total;

KEEP void work(void) { total++; BARRIER(); }
KEEP void work_for(const char *count) { for (long left = atol(count); left; left--) work(); BARRIER(); }

KEEP void await_input(void) {
    char byte;
    printf("%d\n", getpid());
    fflush(stdout);
    while (read(0, &byte, 1) > 0) continue;
}

KEEP void inner(void) { await_input(); BARRIER(); }
KEEP void outer(void) { inner(); BARRIER(); }

int main(int count, char **arguments) {
    REQUIRE(count == 3);
    /* A debugger that is not its parent may attach. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    work_for(arguments[1]);
    outer();
    work_for(arguments[2]);
    printf("%ld calls\n", total);
}
