/* Opens the libraries whose paths are a case's arguments. */
#pragma once

#include <dlfcn.h>

#include "case.h"

typedef int (*Entry)(int);

/* The `entry` of the library at `path`, whose handle goes to `handle`. */
UNTRACED Entry open_plugin(const char *path, void **handle) {
    REQUIRE(*handle = dlopen(path, RTLD_NOW));
    return (Entry)dlsym(*handle, "entry");
}
