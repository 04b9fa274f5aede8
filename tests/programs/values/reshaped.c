/* Functions that do not keep to the C convention, and how their calls are in the source. */
#include <sys/mman.h>

#include "opaque.h"

struct box { long padding, content; };
volatile long sink;

//> v_unused(unused=11, used=22) = 23
static __attribute__((noinline)) int v_unused(int unused, int used) { return hide(used) + 1; }
//> v_constant(fixed=33, free=44) = 77
static __attribute__((noinline)) int v_constant(int fixed, int free) { return hide(free) + fixed; }
//> v_promoted(box=0x10000000, n=66) = 121
static __attribute__((noinline)) long v_promoted(const struct box *box, int n) {
    return box->content + hide(n);
}
//> v_ignored(n=88) = 264
static __attribute__((noinline)) int v_ignored(int n) { return USE(n), n * 3; }
//> v_assigned(a=1, b=2) = 4
static __attribute__((noinline)) int v_assigned(int a, int b) { return a = b, USE(a), a + b; }
//> v_windows(a=1, b=2) = 3
OPAQUE __attribute__((ms_abi)) int v_windows(int a, int b) { return a + b; }
//> v_scaled(scale=1.5, n=2)
static __attribute__((noinline)) void v_scaled(double scale, long n) { sink += scale, sink += n; }
//> v_before_wide(mode=42, x=3)
static __attribute__((noinline)) void v_before_wide(int mode, __int128 x) { sink += mode, sink += x; }
//> v_split(a=1, b=2, c=3, d=4, e=5, x=6, n=7)
OPAQUE void v_split(long a, long b, long c, long d, long e, __int128 x, int n) {
    sink = a + b + c + d + e + x + n;
}
//> v_old_style(x=1.5, n=3)
OPAQUE void v_old_style(x, n) float x; int n; { sink = x + n; }

int main(void) {
    struct box *box = mmap((void *)0x10000000, sizeof *box, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    box->content = hide(55);
    int sum = v_unused(11, hide(22));
    sum += v_constant(33, hide(44));
    sum += v_promoted(box, hide(66));
    v_ignored(hide(88));
    sum += v_assigned(hide(1), hide(2));
    sum += v_windows(hide(1), hide(2));
    v_scaled(1.5, hide(2));
    v_before_wide(42, hide(3));
    v_split(1, 2, 3, 4, 5, 6, 7);
    v_old_style(1.5, 3);
    return sum != 228;
}
