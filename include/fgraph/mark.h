/* How FGRAPH_MARK works. Nothing here is for use by hand, and nothing needs a C
 * library. docs/markers.md specifies the code and the table that it emits.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef FGRAPH_MARK_H
#define FGRAPH_MARK_H

#include "kinds.h"

/* FGRAPH_EACH_FOR_(name, v...) names the macro that applies `f` to each `v`. */
#define FGRAPH_EACH_FOR_(...) FGRAPH_PICK_(__VA_ARGS__, 9, 9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define FGRAPH_PICK_(name, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) FGRAPH_EACH_##count##_
#define FGRAPH_EACH_0_(f, name)
#define FGRAPH_EACH_1_(f, name, v) f(1, v)
#define FGRAPH_EACH_2_(f, name, v, ...) f(2, v) FGRAPH_EACH_1_(f, name, __VA_ARGS__)
#define FGRAPH_EACH_3_(f, name, v, ...) f(3, v) FGRAPH_EACH_2_(f, name, __VA_ARGS__)
#define FGRAPH_EACH_4_(f, name, v, ...) f(4, v) FGRAPH_EACH_3_(f, name, __VA_ARGS__)
#define FGRAPH_EACH_5_(f, name, v, ...) f(5, v) FGRAPH_EACH_4_(f, name, __VA_ARGS__)
#define FGRAPH_EACH_6_(f, name, v, ...) f(6, v) FGRAPH_EACH_5_(f, name, __VA_ARGS__)
#define FGRAPH_EACH_7_(f, name, v, ...) f(7, v) FGRAPH_EACH_6_(f, name, __VA_ARGS__)
#define FGRAPH_EACH_8_(f, name, v, ...) f(8, v) FGRAPH_EACH_7_(f, name, __VA_ARGS__)
#define FGRAPH_EACH_9_(...) _Pragma("GCC error \"FGRAPH_MARK takes at most 8 variables; use two markers\"")

#define FGRAPH_CHECK_(index, v) \
    FGRAPH_ASSERT_(FGRAPH_KIND_(v) != 0, "FGRAPH_MARK cannot show " #v "; list its members, or cast it");

#if !defined(__x86_64__) || !defined(__ELF__) || defined(__ILP32__)

#define FGRAPH_MARK_(text, each, ...) do { each(FGRAPH_CHECK_, __VA_ARGS__) } while (0)

#else

#define FGRAPH_MARK_(text, each, ...) \
    do { \
        each(FGRAPH_CHECK_, __VA_ARGS__) \
        if (FGRAPH_GATE_(text)) \
            __asm__ __volatile__ FGRAPH_SMALL_( \
                FGRAPH_NOP_ \
                "991:\n" \
                ".subsection 1\n" \
                "992: lea -128(%%rsp), %%rsp\n" \
                ".set .Lfgraph_pushed, 128\n" \
                each(FGRAPH_PUSH_, __VA_ARGS__) \
                "call *993f(%%rip)\n" \
                "nopl 994f(%%rip)\n" \
                "lea .Lfgraph_pushed(%%rsp), %%rsp\n" \
                "jmp 991b\n" \
                ".previous\n" \
                ".pushsection .bss.fgraph_marks, \"aw?\", @nobits\n" \
                ".balign 8\n" \
                "993: .zero 8\n" \
                ".popsection\n" \
                FGRAPH_ENTRY_("992b", "993b - .", text, each(FGRAPH_KIND_BYTE_, __VA_ARGS__)) \
                : \
                : each(FGRAPH_OPERANDS_, __VA_ARGS__) "n"(0) \
                : "memory", "cc"); \
    } while (0)

#define FGRAPH_OPERANDS_(index, v) [word##index] "r"(FGRAPH_WORD_(v)), [kind##index] "n"(FGRAPH_KIND_(v)),
#define FGRAPH_KIND_BYTE_(index, v) ".byte %c[kind" #index "]\n"

/* The address of a local can be rsp itself, which has moved by now. */
#define FGRAPH_PUSH_(index, v) \
    "push %q[word" #index "]\n" \
    ".ifc %q[word" #index "],%%rsp\n" \
    "addq $.Lfgraph_pushed, (%%rsp)\n" \
    ".endif\n" \
    ".set .Lfgraph_pushed, .Lfgraph_pushed + 8\n"

#define FGRAPH_NOP_ "990: .byte 0x0f, 0x1f, 0x44, 0, 0\n"

/* The `?` puts a section into its function's group, to be discarded with it. */
#define FGRAPH_ENTRY_(target, hook, text, kinds) \
    ".pushsection .rodata.fgraph_marks, \"a?\", @progbits\n" \
    "995: .asciz " #text "\n" \
    ".popsection\n" \
    ".pushsection fgraph_marks, \"a?\", @progbits\n" \
    ".balign 4\n" \
    "994: .long 990b - ., " target " - ., " hook ", 995b - .\n" \
    kinds \
    ".org 994b + 24, 0\n" \
    ".popsection\n"

/* gcc weighs assembly by its lines when it inlines, unless it is told not to. */
#if !defined(__clang__) && __GNUC__ >= 9
#define FGRAPH_SMALL_ __inline__
#else
#define FGRAPH_SMALL_
#endif

/* A gate is false until its NOP is made a jump, which keeps even the loading of
 * the values off the usual path. */
#define FGRAPH_JUMP_(text) \
    __asm__ FGRAPH_SMALL_ goto(FGRAPH_NOP_ FGRAPH_ENTRY_("%l0", "0", text, "") : : : : fgraph_on)

#if defined(__cplusplus)
#define FGRAPH_GATE_(text) \
    __builtin_expect([]() FGRAPH_INLINE_ { \
        FGRAPH_JUMP_(text); \
        return false; \
    fgraph_on: \
        return true; \
    }(), false)
#elif !defined(__clang__)
#define FGRAPH_GATE_(text) \
    __builtin_expect(__extension__({ \
        __label__ fgraph_on; \
        int fgraph_is_on = 0; \
        FGRAPH_JUMP_(text); \
        if (0) { \
        fgraph_on: \
            fgraph_is_on = 1; \
        } \
        fgraph_is_on; \
    }), 0)
#else
/* clang refuses two `asm goto`s with a cleanup or a variable-length array between them. */
#define FGRAPH_GATE_(text) 1
#endif

#endif
#endif
