/* What a C or C++ program can say to fgraph. There is nothing to link: without
 * fgraph, everything here does nothing.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef FGRAPH_H
#define FGRAPH_H

#include "fgraph/mark.h"

/* FGRAPH_MARK(name, variable, ...) is a statement that puts up to eight values
 * into the graph, under `fgraph record --markers name`. Otherwise it is a NOP.
 *
 *     FGRAPH_MARK(retry, attempt, request->path);
 *
 * It takes integers, enums, bools, floats, doubles, pointers and strings. They
 * may or may not be evaluated, so they must have no side effects. */
#define FGRAPH_MARK(...) FGRAPH_MARK_(#__VA_ARGS__, FGRAPH_EACH_FOR_(__VA_ARGS__), __VA_ARGS__)

/* The rest is for Linux programs. Each function may be called from any thread or
 * signal handler, leaves errno alone, and returns 1 if there is a recorder and
 * it has done what was asked, or else 0. */

#define FGRAPH_FUNCTION_ static __inline__ FGRAPH_INLINE_

FGRAPH_FUNCTION_ int fgraph_request_(unsigned request)
{
#if defined(__x86_64__) && defined(__LP64__) && defined(__linux__)
    /* The loader fills this in if the runtime is there. A weak declaration in C
     * would be settled by the linker, unless the code is position-independent. */
    __SIZE_TYPE__ (*runtime)(unsigned, void *, __SIZE_TYPE__);
    __asm__(".weak fgraph_runtime_request\n\t"
            "{movq fgraph_runtime_request@GOTPCREL(%%rip), %0"
            "|mov %0, [rip + fgraph_runtime_request@GOTPCREL]}"
            : "=r"(runtime));
    return runtime && runtime(request, &request, 0);
#else
    (void)request;
    return 0;
#endif
}

/* Turn tracing on or off for the whole recording, as `fgraph ctl` does. */
FGRAPH_FUNCTION_ int fgraph_on(void) { return fgraph_request_(1); }
FGRAPH_FUNCTION_ int fgraph_off(void) { return fgraph_request_(2); }

/* Saves the flight recording (`fgraph record --ring`) as it stands, and waits
 * until the recorder has it. */
FGRAPH_FUNCTION_ int fgraph_snapshot(void) { return fgraph_request_(3); }

/* FGRAPH_SCOPE(); is a declaration. From there to the end of its block, the
 * calls that this thread begins are traced even if tracing is off.
 *
 *     { FGRAPH_SCOPE(); handle(request); }
 *
 * It ends with the block, by return, goto or a C++ exception too. After a
 * longjmp out of the block, the thread stays traced. */
#define FGRAPH_SCOPE() FGRAPH_SCOPE_AT_(__COUNTER__)
#define FGRAPH_SCOPE_AT_(number) FGRAPH_SCOPE_NAMED_(number)
#define FGRAPH_SCOPE_NAMED_(number) \
    __attribute__((__cleanup__(fgraph_end_scope_), __unused__)) int fgraph_scope_##number = fgraph_request_(4)

FGRAPH_FUNCTION_ void fgraph_end_scope_(int *has_begun)
{
    if (*has_begun) fgraph_request_(5);
}

#endif
