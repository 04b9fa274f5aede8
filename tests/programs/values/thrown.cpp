// A replacement throws through the function that it replaces.
#include <cstdio>
#include <string>

#include "opaque.h"

OPAQUE int works(int n) { return std::to_string(n).append(40, 'x').size(); }
OPAQUE int fails(int n) { throw n; }

int main() {
    for (int i = 0; i < 2; i++) try {
        works(i);
    } catch (int n) {
        std::printf("caught %d\n", n);
    }
}
