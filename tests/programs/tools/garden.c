/* A call graph for filters: recursion, a tail call, a jump, a signal, a thread, a child process,
   a fiber and one slow call. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fiber.h"

static jmp_buf gate;
static Fiber host, fiber;
static _Alignas(16) char stack[1 << 16];

KEEP void leaf(void) { BARRIER(); }
KEEP void twig(void) { leaf(); leaf(); BARRIER(); }
KEEP void branch(int levels) { twig(); if (levels) branch(levels - 1); leaf(); BARRIER(); }
KEEP void graft(void) { twig(); }
KEEP void nap(void) { usleep(30000); BARRIER(); }
KEEP void bench(void) { leaf(); nap(); BARRIER(); }
KEEP void stumble(void) { leaf(); longjmp(gate, 1); }
KEEP void path(void) { stumble(); BARRIER(); }
KEEP void stroll(void) { if (!setjmp(gate)) path(); twig(); BARRIER(); }
KEEP void on_rain(int number) { twig(); USE(number); }
KEEP void weather(void) { raise(SIGUSR1); BARRIER(); }
KEEP void *gardener(void *unused) { branch(1); return unused; }
KEEP void seed(void) { if (fork()) wait(NULL); else graft(), _exit(0); BARRIER(); }
KEEP void tendril(void) { fiber_switch(&fiber, &host); twig(); BARRIER(); }
KEEP void vine(void) { for (;;) tendril(); }
KEEP void trellis(void) { fiber_switch(&host, &fiber); leaf(); BARRIER(); }

int main(void) {
    pthread_t thread;
    signal(SIGUSR1, on_rain);
    fiber_create(&fiber, stack, sizeof stack, vine);
    for (int i = 0; i < 3; i++) branch(i), graft(), stroll(), weather(), trellis();
    bench();
    seed();
    pthread_create(&thread, NULL, gardener, NULL);
    pthread_join(thread, NULL);
}
