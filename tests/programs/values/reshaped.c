/* Functions that do not keep to the C convention, and how their calls are in the source. */
#include <sys/mman.h>

#include "opaque.h"

struct box { long padding, content; };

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

int main(void) {
    struct box *box = mmap((void *)0x10000000, sizeof *box, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    box->content = hide(55);
    int sum = v_unused(11, hide(22));
    sum += v_constant(33, hide(44));
    sum += v_promoted(box, hide(66));
    v_ignored(hide(88));
    sum += v_assigned(hide(1), hide(2));
    return sum + v_windows(hide(1), hide(2)) != 228;
}
