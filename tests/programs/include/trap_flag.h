/* With the CPU's trap flag set, SIGTRAP arrives after every instruction. */
#pragma once

/* Both step over the red zone. */
#define START_STEPPING() \
    __asm__ volatile("add $-128, %%rsp; pushf; orl $0x100, (%%rsp); popf; sub $-128, %%rsp" ::: "memory", "cc")
#define STOP_STEPPING() \
    __asm__ volatile("add $-128, %%rsp; pushf; andl $~0x100, (%%rsp); popf; sub $-128, %%rsp" ::: "memory", "cc")
