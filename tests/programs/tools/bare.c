/* A program that needs no C library, and so builds for 32 bits anywhere. */
void _start(void) { __builtin_trap(); }
