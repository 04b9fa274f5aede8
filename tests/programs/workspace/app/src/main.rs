use std::hint::black_box;
use std::{env, process};

use own_lib::{Stack, Twice};

macros::nothing!();

fn main() {
    let mut numbers = Stack::default();
    numbers.push(own_lib::sum(black_box(2)));
    Stack::default().push("text");
    black_box((format!("{numbers} {numbers:?}"), 3_u8.twice()));
    black_box((third_party::plain(black_box(1)), third_party::generic(black_box(1_u8))));
    black_box((left(black_box(1)), right(black_box(1))));
    std::thread::spawn(|| own_lib::sum(black_box(0))).join().unwrap();

    println!("{:?}", env::args().skip(1).collect::<Vec<_>>());
    println!("configured={} nightly={}", cfg!(configured), env!("NIGHTLY"));
    println!("wrapper={:?}", env::var("RUSTC_WRAPPER").ok());
    process::exit(7);
}

#[inline(never)]
fn left(number: u32) -> u32 {
    number * 3
}

#[inline(never)]
fn right(number: u32) -> u32 {
    number * 3
}
