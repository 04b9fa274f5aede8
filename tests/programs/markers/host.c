// Loads the library that it is given, several times over.
#include <dlfcn.h>

int main(int count, char **arguments)
{
    for (int round = 0; round < 40; round++) {
        void *library = dlopen(arguments[count - 1], RTLD_LAZY);
        ((int (*)(int))dlsym(library, "plugin"))(round);
        dlclose(library);
    }
    return 0;
}
