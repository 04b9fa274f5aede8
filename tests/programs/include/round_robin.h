/* FIBERS fibers on adjacent stacks with no guard pages take five turns each. They yield from
   different depths, and even and odd ones run different functions. */
#pragma once

#include <stdio.h>

#include "fiber.h"

#ifndef FIBERS
#define FIBERS 64
#endif
enum { STACK = 16384, TURNS = 5 };

static Fiber host, fibers[FIBERS];
static int running;
static unsigned long state = 1;

KEEP void mix(int value) { state = state * 31 + value; BARRIER(); }
KEEP void after_yield(void) { mix(running); BARRIER(); }
KEEP void pause_fiber(void) { fiber_switch(&fibers[running], &host); after_yield(); BARRIER(); }

KEEP void sink(int levels) {
    char frame[700];
    USE(frame);
    if (levels) sink(levels - 1);
    else pause_fiber();
    BARRIER();
}

KEEP void even_turn(void) { sink(running % 7); BARRIER(); }
KEEP void odd_turn(void) { sink(running % 5); BARRIER(); }
KEEP void even_fiber(void) { for (;;) even_turn(); }
KEEP void odd_fiber(void) { for (;;) odd_turn(); }
KEEP void after_turn(void) { mix(-1); BARRIER(); }
KEEP void give_turn(void) { fiber_switch(&host, &fibers[running]); after_turn(); BARRIER(); }

KEEP void round_robin(char (*stacks)[STACK]) {
    for (int i = 0; i < FIBERS; i++)
        fiber_create(&fibers[i], stacks[i], STACK, i % 2 ? odd_fiber : even_fiber);
    for (int turn = 0; turn < TURNS * FIBERS; turn++) {
        running = turn * 37 % FIBERS;
        give_turn();
    }
    printf("%lx\n", state);
}
