/* With the CPU's trap flag set, SIGTRAP arrives after every instruction. */
#pragma once

/* A function with an unwind entry, so that a handler can take a backtrace at each step. */
#define FLAG_CHANGER(name, change)                                                       \
    void name(void);                                                                     \
    __asm__(".pushsection .text\n" #name ": .cfi_startproc\n"                            \
            "pushf\n.cfi_adjust_cfa_offset 8\n" change "\n"                              \
            "popf\n.cfi_adjust_cfa_offset -8\nret\n.cfi_endproc\n.popsection")

FLAG_CHANGER(START_STEPPING, "orl $0x100, (%rsp)");
FLAG_CHANGER(STOP_STEPPING, "andl $~0x100, (%rsp)");
