/* Keeps the optimiser from removing the calls and the values that a test looks for. */
#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

#define USE(value) ({ __asm__ volatile("" : : "g"(value)); })
#define hide(value) ({ int hidden = (value); __asm__ volatile("" : "+r"(hidden)); hidden; })
