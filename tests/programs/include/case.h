/* What every test program uses to keep its calls as they are written. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
#define LINKAGE extern "C"
#else
#define LINKAGE
#endif

/* A function that is neither inlined nor cloned, under its plain name. */
#ifdef __clang__
#define KEEP LINKAGE __attribute__((noinline))
#else
#define KEEP LINKAGE __attribute__((noipa))
#endif

/* As KEEP, without a trace site. */
#define UNTRACED KEEP __attribute__((no_instrument_function, patchable_function_entry(0, 0)))

/* Keeps the call before it from becoming a tail call. */
#define BARRIER() __asm__ volatile("" ::: "memory")

/* Makes the compiler assume that `value` is used. */
#define USE(value) __asm__ volatile("" ::"r"(value) : "memory")

/* Ends the program with a message unless `condition` holds. */
#define REQUIRE(condition) \
    ((condition) ? (void)0 : (printf("failed: %s\n", #condition), exit(99)))
