/* Fibers. They switch by ucontext, or with BY_HAND defined in assembly, and then start in a
   trampoline that has unwind information only if WITH_CFI is defined too. */
#pragma once

#include <stddef.h>
#include <string.h>
#include <ucontext.h>

#include "case.h"

#ifdef BY_HAND
typedef void *Fiber;

LINKAGE void fiber_switch(Fiber *from, Fiber *to);
LINKAGE void fiber_trampoline(void);
__asm__(".pushsection .text\n"
        ".globl fiber_switch, fiber_trampoline\n"
        "fiber_switch:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov (%rsi), %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  ret\n"
        "fiber_trampoline:\n"
#ifdef WITH_CFI
        "  .cfi_startproc; .cfi_undefined rip; call *%r15; ud2; .cfi_endproc\n"
#else
        "  call *%r15; ud2\n"
#endif
        ".popsection");

/* `start` must not return. */
UNTRACED void fiber_create(Fiber *fiber, char *stack, size_t size, void (*start)(void)) {
    void *frame[7] = {(void *)start, 0, 0, 0, 0, 0, (void *)fiber_trampoline};
    *fiber = memcpy(stack + size - sizeof frame, frame, sizeof frame);
}
#else
typedef ucontext_t Fiber;

#define fiber_switch swapcontext

/* `start` must not return. */
UNTRACED void fiber_create(Fiber *fiber, char *stack, size_t size, void (*start)(void)) {
    getcontext(fiber);
    fiber->uc_stack.ss_sp = stack;
    fiber->uc_stack.ss_size = size;
    fiber->uc_link = NULL;
    makecontext(fiber, start, 0);
}
#endif
