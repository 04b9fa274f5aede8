// Calls a function through a register, and compares that register only after an exception.
#include <cstdio>

extern "C" int twice(int), is_twice(int (*)(int));

__attribute__((noinline)) void fail(int number)
{
    if (number == 6)
        throw number;
}

int main()
{
    int (*function)(int) = twice;
    asm("" : "+r"(function));
    try {
        for (int round = 0;; round++)
            fail(function(round));
    } catch (int) {
        std::printf("%d\n", is_twice(function));
    }
}
