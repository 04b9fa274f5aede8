// what: handlers that interrupt a call at each of its instructions fill any buffer between them
// flags: -Wl,-z,now
// calls: interrupted=2 afterwards=1
// under: interrupted|afterwards<main chore<on_step
// ends: interrupted:return=2 chore:unwound|open=0
// only: gcc-fentry
#include <signal.h>
#include <stdio.h>

#include "case.h"
#include "trap_flag.h"

KEEP void chore(void) { BARRIER(); }
KEEP void on_step(int number) { for (int i = 0; i < 3000; i++) chore(); USE(number); }
KEEP void interrupted(void) { BARRIER(); }
KEEP void afterwards(void) { puts("done"); BARRIER(); }

int main(void) {
    signal(SIGTRAP, on_step);
    for (volatile int stepping = 0; stepping < 2; stepping++) {
        if (stepping) START_STEPPING();
        interrupted();
        STOP_STEPPING();
    }
    afterwards();
}
