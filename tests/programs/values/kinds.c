/* One call for each kind of value. Above each function is how `replay` must show its call. */
#include <complex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "opaque.h"

enum colour { RED, GREEN = 5, BLUE = -1 };
struct point { int x, y; };
struct mixed { double weight; char tag; short count; };
struct floats { float a, b, c; };
struct large { long first, second; const char *name; };
struct flags { unsigned low : 3; int high : 7; bool on : 1; };
struct nested { struct point corner; uint8_t bytes[3]; };
struct __attribute__((packed)) packed { char a; int b; };
union either { int number; unsigned bits; };

//> v_integers(a=-1, b=65535, c=-3, d=4000000000, e=-9223372036854775808, f=18446744073709551615) = -7
OPAQUE int v_integers(int8_t a, uint16_t b, int c, unsigned d, long e, uint64_t f) {
    USE(a), USE(b), USE(c), USE(d), USE(e), USE(f);
    return hide(-7);
}
//> v_wide(a=1, b=-18446744073709551616, c=3) = -36893488147419103232
OPAQUE __int128 v_wide(int a, __int128 b, int c) { return USE(a), USE(c), b * 2; }
//> v_bool(yes=true, no=false) = true
OPAQUE bool v_bool(bool yes, bool no) { return yes != no; }
//> v_enum(a=GREEN, b=BLUE, c=9) = RED
OPAQUE enum colour v_enum(enum colour a, enum colour b, enum colour c) { return a + b + c - 13; }
//> v_floats(a=1.5, n=2, b=-0.25) = 2.75
OPAQUE double v_floats(float a, int n, double b) { return a * n + b; }
//> v_extended(a=2.5, n=4) = <unavailable>
OPAQUE long double v_extended(long double a, int n) { return a * n; }
//> v_complex(z={re=1.0, im=2.0}) = {re=2.0, im=4.0}
OPAQUE double complex v_complex(double complex z) { return z + z; }
//> v_pointers(p=0x1234, none=NULL) = 0x1238
OPAQUE int *v_pointers(int *p, void *none) { return USE(none), p + 1; }
//> v_strings(s="say \"é\"\n\xff", empty="", none=NULL, bad=0x10000) = "\"é\"\n\xff"
OPAQUE const char *v_strings(const char *s, char *empty, char *none, char *bad) {
    return USE(empty), USE(none), USE(bad), s + 4;
}
//> v_edge(ended="ab", unended="xyz"...)
OPAQUE void v_edge(const char *ended, const char *unended) { USE(ended), USE(unended); }
//> v_callback(f=v_bool, none=NULL) = v_bool
OPAQUE bool (*v_callback(bool (*f)(bool, bool), void (*none)(void)))(bool, bool) {
    return USE(none), f;
}
//> v_point(p={x=1, y=-2}) = {x=-2, y=1}
OPAQUE struct point v_point(struct point p) { return (struct point){p.y, p.x}; }
//> v_mixed(m={weight=0.5, tag=65, count=7}, f={a=1.0, b=2.0, c=3.0}) = {weight=6.5, tag=65, count=7}
OPAQUE struct mixed v_mixed(struct mixed m, struct floats f) {
    return m.weight += f.a + f.b + f.c, m;
}
//> v_large(n=5, l={first=1, second=2, name="big"}, after=6) = {first=12, second=2, name="big"}
OPAQUE struct large v_large(int n, struct large l, int after) { return l.first += n + after, l; }
//> v_odd(f={low=5, high=-9, on=true}, p={a=1, b=2}, n={corner={x=3, y=4}, bytes=[5, 6, 7]}, e={number=-1, bits=4294967295}) = 12
OPAQUE int v_odd(struct flags f, struct packed p, struct nested n, union either e) {
    return f.low + f.high + f.on + p.a + p.b + n.corner.x + n.corner.y + n.bytes[1] + e.number;
}
//> v_stack(a=1, b=2, c=3, d=4, e=5, pair={a=6, b=7}, f=8, g=-9, s="last") = 27
struct pair { long a, b; };
OPAQUE long v_stack(int a, int b, int c, int d, int e, struct pair pair, int f, short g, char *s) {
    return USE(s), a + b + c + d + e + pair.a + pair.b + f + g;
}
//> v_nine(a=1.0, b=2.0, c=3.0, d=4.0, e=5.0, f=6.0, g=7.0, h=8.0, i=9.0) = 45.0
OPAQUE float v_nine(double a, double b, double c, double d, double e, double f, double g, double h,
                    float i) {
    return a + b + c + d + e + f + g + h + i;
}
//> v_variadic(format="%d") = 2
OPAQUE size_t v_variadic(const char *format, ...) { return hide(format[0] == '%') + 1; }
//> v_changed(a=1, b=2) = 4
OPAQUE int v_changed(int a, int b) { return a = b, USE(a), a + b; }
//> v_local(n=20, x=0.5) = 10
static OPAQUE int v_local(int n, double x) { return n * x; }

/* Returns `text`, without a terminator, as the last bytes before a page that cannot be read. */
static char *at_edge(const char *text, size_t size) {
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    return memcpy(pages + 4096 - size, text, size);
}

int main(void) {
    bool ok = v_integers(-1, 65535, -3, 4000000000, INT64_MIN, UINT64_MAX) == -7;
    ok &= v_wide(1, -((__int128)1 << 64), 3) < 0;
    ok &= v_bool(true, false);
    ok &= v_enum(GREEN, BLUE, 9) == RED;
    ok &= v_floats(1.5f, 2, -0.25) == 2.75;
    ok &= v_extended(2.5L, 4) == 10;
    ok &= v_complex(1 + 2 * I) == 2 + 4 * I;
    ok &= v_pointers((int *)0x1234, NULL) != NULL;
    ok &= *v_strings("say \"é\"\n\xff", "", NULL, (char *)0x10000) == '"';
    v_edge(at_edge("ab", 3), at_edge("xyz", 3));
    ok &= v_callback(v_bool, NULL) == v_bool;
    ok &= v_point((struct point){1, -2}).y == 1;
    ok &= v_mixed((struct mixed){0.5, 'A', 7}, (struct floats){1, 2, 3}).weight == 6.5;
    ok &= v_large(5, (struct large){1, 2, "big"}, 6).first == 12;
    ok &= v_odd((struct flags){5, -9, true}, (struct packed){1, 2},
                (struct nested){{3, 4}, {5, 6, 7}}, (union either){-1}) == 12;
    ok &= v_stack(1, 2, 3, 4, 5, (struct pair){6, 7}, 8, -9, "last") == 27;
    ok &= v_nine(1, 2, 3, 4, 5, 6, 7, 8, 9) == 45;
    ok &= v_variadic("%d", 1) == 2;
    ok &= v_changed(1, 2) == 4;
    ok &= v_local(hide(20), hide(1) / 2.0) == 10;
    return !ok;
}
