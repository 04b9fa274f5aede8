// One marker for each kind of value, in C and, through kinds.cpp, in C++.
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "../../../include/fgraph.h"

#define APART __attribute__((noinline))

enum colour { RED, GREEN = 5, BLACK = -2 };
struct packet {
    unsigned flags : 3;
    int delta : 5;
    const char *path;
};

volatile int seven = 7;

APART void integers(int n)
{
    signed char tiny = (signed char)-n;
    unsigned char byte = (unsigned char)(249 + n - 1);
    short small = (short)(n * -1000);
    unsigned large = 0u - (unsigned)n;
    long long least = LLONG_MIN + n;
    unsigned long most = 0ul - (unsigned long)n;
    bool odd = n & 1;
    FGRAPH_MARK(integers, n, tiny, byte, small, large, least, most, odd);
}

APART void others(int n)
{
    float half = (float)n / 2;
    double quarter = (double)n / -4;
    enum colour colour = n ? BLACK : GREEN;
    struct packet packet = {5, -3, "/a \"b\""}, *p = &packet;
    int *address = (int *)(long)(n * 16);
    FGRAPH_MARK(others, half, quarter, colour, p->flags, packet.delta, p->path, address);
}

// Nothing else reads the buffer, which lies at the very top of the stack.
APART void strings(int n)
{
    char buffer[256];
    const char *null = NULL, *wild = (const char *)(long)n, *empty = "";
    buffer[0] = (char)('0' + n);
    buffer[1] = 0;
    FGRAPH_MARK(strings, buffer, null, wild, empty);
    memset(buffer, 'x', 255);
    buffer[255] = 0;
    FGRAPH_MARK(long_string, buffer, n);
    FGRAPH_MARK(bare);
}

static inline __attribute__((always_inline)) int square(int side)
{
    int area = side * side;
    FGRAPH_MARK(inlined, side, area);
    return area;
}

// A leaf, whose locals are in the red zone and in registers that a call would not keep.
APART double loop(int n)
{
    volatile int kept[4] = {1, 2, 3, 4};
    double sum = 0;
    for (int i = 0; i < n - 4; i++) {
        sum += square(i) + kept[i];
        FGRAPH_MARK(step, i, sum);
    }
    return sum + square(n) + kept[3];
}

#ifndef MORE
#define MORE()
#endif

int main(void)
{
    integers(seven);
    others(seven);
    strings(seven);
    printf("%g\n", loop(seven));
    MORE();
    return 0;
}
