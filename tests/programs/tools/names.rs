//! Functions whose symbols are mangled.

mod shop {
    #[inline(never)]
    pub fn restock(count: usize) -> usize {
        std::hint::black_box(count) + 1
    }
}

fn main() {
    std::hint::black_box(shop::restock(std::env::args().count()));
}
