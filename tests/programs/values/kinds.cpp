// What C++ adds to the calling convention. Above each function is how `replay` must show its call.
#include "opaque.h"

enum class Side : unsigned char { left, right };
struct Empty {};
struct Base { int id; };
struct Derived : Base { int more; };
struct Owner {
    int value;
    ~Owner() { USE(value); }
};

//> v_plain(e={}, d={Base={id=1}, more=2}, side=right) = 4
OPAQUE int v_plain(Empty e, Derived d, Side side) { return USE(&e), d.id + d.more + int(side); }
//> v_pinned(owner={value=3}, n=4) = {value=7}
OPAQUE Owner v_pinned(Owner owner, int n) { return Owner{owner.value + n}; }
//> v_reference(r=0x1000, n=2) = 2
OPAQUE int v_reference(int &r, int n) { return USE(&r), n; }

//> Shape::v_method(this=0x2000, n=5) = 6
struct Shape {
    int v_method(int n);
};
OPAQUE int Shape::v_method(int n) { return USE(this), n + 1; }

int main() {
    Derived derived;
    derived.id = 1, derived.more = 2;
    bool ok = v_plain({}, derived, Side::right) == 4;
    ok &= v_pinned(Owner{3}, 4).value == 7;
    ok &= v_reference(*reinterpret_cast<int *>(0x1000), 2) == 2;
    ok &= reinterpret_cast<Shape *>(0x2000)->v_method(5) == 6;
    return !ok;
}
