// Calls libraries/plain.c, libraries/traced.c and the C library in every way.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))

int twice(int), is_twice(int (*)(int)), apply(int (*)(int)), indirect(void), traced(int);
void absent(void) __attribute__((weak));

// Unlike the current version, this one refuses to allocate.
__asm__(".symver realpath, realpath@GLIBC_2.2.5");

volatile int rounds = 5;
void *volatile block;

APART void churn(void)
{
    for (int round = 0; round < rounds; round++) {
        block = malloc(100);
        free(block);
    }
}

APART int by_tail_call(void) { return twice(rounds); }
APART int callback(int number) { return twice(number) + 1; }

// One register may serve both to call the function and to pass it.
APART int compare(void)
{
    int same = 0;
    for (int round = 0; round < rounds; round++)
        same += is_twice(twice) + (twice(round) < 0);
    return same;
}

int main(void)
{
    char byte;
    churn();
    printf("%d %d %d", by_tail_call(), apply(callback), compare());
    printf(" %d %d", indirect(), traced(1));
    printf(" %d", realpath(".", 0) == 0);
    long result = read(-1, &byte, 1);
    printf(" %ld %d %d %.1f\n", result, errno == EBADF, absent == 0, rounds / 2.0);
    return 0;
}
