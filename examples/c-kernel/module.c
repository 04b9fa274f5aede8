/* A module, which the kernel copies into place and tells the tracer of while it runs. */

#include "kernel.h"

extern const uintptr_t __start___patchable_function_entries[], __stop___patchable_function_entries[];
extern const char __start_fgraph_symbols[], __stop_fgraph_symbols[];
extern const char __start_fgraph_marks[], __stop_fgraph_marks[];

__attribute__((noipa)) static long module_square(long n) {
    FGRAPH_MARK(squaring, n);
    return n * n;
}

static long module_main(long n) {
    return module_square(n) + module_square(n + 1);
}

__attribute__((section(".head"))) const struct module module = {
    {
        __start___patchable_function_entries,
        __stop___patchable_function_entries,
        __start_fgraph_symbols,
        __stop_fgraph_symbols,
        __start_fgraph_marks,
        __stop_fgraph_marks,
    },
    module_main,
};
