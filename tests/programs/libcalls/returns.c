// The functions that save their return address, or look at it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define APART __attribute__((noinline))

static jmp_buf landing;
static ucontext_t home, away;
static char stack[1 << 16];
static volatile int rounds;

APART void after(void) { rounds++; }
APART void leap(void) { longjmp(landing, 1); }

APART void jumps(void)
{
    setjmp(landing);
    after();
    if (rounds < 3)
        leap();
    getcontext(&home);
    after();
    if (rounds < 6)
        setcontext(&home);
}

APART void generator(void)
{
    for (;;)
        swapcontext(&away, &home);
}

APART void switches(void)
{
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&away, generator, 0);
    for (int round = 0; round < 3; round++) {
        swapcontext(&home, &away);
        after();
    }
}

APART void forks(void)
{
    if (!vfork())
        _exit(0);
    wait(0);
    after();
}

static _Unwind_Reason_Code first_frame(struct _Unwind_Context *context, void *address)
{
    *(_Unwind_Ptr *)address = _Unwind_GetIP(context);
    return _URC_END_OF_STACK;
}

APART void looks(void)
{
    void *frames[32];
    _Unwind_Ptr address = 0;
    Dl_info own, found;
    _Unwind_Backtrace(first_frame, &address);
    dladdr(stack, &own);
    dladdr((void *)address, &found);
    printf("%d %d", backtrace(frames, 32), own.dli_fbase == found.dli_fbase);
    // From the program this finds the next `longjmp`, as the default search does.
    printf(" %d\n", dlsym(RTLD_NEXT, "longjmp") == dlsym(RTLD_DEFAULT, "longjmp"));
    after();
}

int main(void)
{
    jumps();
    switches();
    forks();
    looks();
    return 0;
}
