// what: a handler's backtrace() reaches main and shows nothing of the tracer, wherever it strikes
// flags: -rdynamic -Wl,-z,now
// calls: outer=2 inner=2
// under: inner<outer outer<main
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "case.h"
#include "trap_flag.h"

static int steps, without_main, with_stranger;

KEEP void inner(void) { BARRIER(); }
KEEP void outer(void) { inner(); BARRIER(); }

UNTRACED void on_step(int number) {
    void *frames[32];
    Dl_info info, ours, libc;
    int has_main = 0, has_stranger = 0, depth = backtrace(frames, 32);
    dladdr(on_step, &ours);
    dladdr(stdout, &libc);
    for (int i = 0; i < depth; i++) {
        int is_known = dladdr(frames[i], &info);
        has_main |= is_known && info.dli_sname && strcmp(info.dli_sname, "main") == 0;
        has_stranger |= !is_known || (info.dli_fbase != ours.dli_fbase && info.dli_fbase != libc.dli_fbase);
    }
    steps += number == SIGTRAP, without_main += !has_main, with_stranger += has_stranger;
}

int main(void) {
    void *frame;
    backtrace(&frame, 1);
    signal(SIGTRAP, on_step);
    for (volatile int stepping = 0; stepping < 2; stepping++) {
        if (stepping) START_STEPPING();
        outer();
        STOP_STEPPING();
    }
    REQUIRE(steps > 3);
    printf("%d without main, %d with a stranger\n", without_main, with_stranger);
}
