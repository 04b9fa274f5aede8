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

#if __STDC_HOSTED__ && !defined(FGRAPH_FREESTANDING)
#include <dlfcn.h>

/* Saves the flight recording (`fgraph record --ring`) as it stands, and waits
 * until the recorder has it. Returns 1 if it did, and 0 if there is none.
 * Before glibc 2.34, link with -ldl. */
static __inline__ __attribute__((__always_inline__, __no_instrument_function__, __unused__)) int
fgraph_snapshot(void)
{
    int (*snapshot)(void);
    /* The null handle is RTLD_DEFAULT, which needs _GNU_SOURCE to be named. */
    void *found = dlsym(0, "fgraph_runtime_snapshot");
    if (!found) {
        /* The program's own next dlerror() must not tell of this look-up. */
        dlerror();
        return 0;
    }
    __builtin_memcpy(&snapshot, &found, sizeof snapshot);
    return snapshot();
}
#endif

#endif
