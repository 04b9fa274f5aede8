// Markers where the frame on top of the shadow stack is not, or not at first sight, their own.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../../../include/fgraph.h"

#define APART __attribute__((noinline, noipa))

static void *landing[5];
static ucontext_t home, away;
static char stack[1 << 16];

APART void leap(void) { __builtin_longjmp(landing, 1); }
APART void deep(void) { leap(); abort(); }

// No library function tells of this jump.
APART void jumper(void)
{
    for (volatile int round = 0; round < 2; round++) {
        if (!__builtin_setjmp(landing))
            deep();
        FGRAPH_MARK(in_jumper);
    }
}

APART void handler(int number) { FGRAPH_MARK(in_handler, number); }
APART void *worker(void *unused) { FGRAPH_MARK(in_worker); return unused; }
APART void child(void) { FGRAPH_MARK(in_child); _exit(0); }

APART void generator(void)
{
    for (;;) {
        FGRAPH_MARK(in_generator);
        swapcontext(&away, &home);
    }
}

APART void consumer(void)
{
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&away, generator, 0);
    for (int round = 0; round < 2; round++) {
        swapcontext(&home, &away);
        FGRAPH_MARK(in_consumer);
    }
}

int main(void)
{
    pthread_t thread;
    jumper();
    consumer();
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
    if (!fork())
        child();
    wait(0);
    FGRAPH_MARK(in_main);
    return 0;
}
