/* Prints its arguments, copies its input, and writes a line to standard error. */
#include <stdio.h>

#include "case.h"

#ifndef NAME
#define NAME say
#endif

KEEP void NAME(const char *word) { printf("[%s]\n", word); BARRIER(); }

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) NAME(arguments[i]);
    for (int byte; (byte = getchar()) != EOF;) putchar(byte);
    fputs("echo is done\n", stderr);
    return count - 1;
}
