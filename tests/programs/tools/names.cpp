/* Functions whose symbols are mangled. */
namespace shop {
template <class T> struct Shelf {
    T total = 0;
    __attribute__((noipa)) void put(T item) { total += item; }
};
}

int main() {
    shop::Shelf<int> shelf;
    shelf.put(0);
    return shelf.total;
}
