// One marker for each kind of value.
use std::hint::black_box;

struct Packet {
    path: String,
    size: Box<u16>,
}

#[inline(never)]
fn integers(n: i32) {
    let (tiny, byte, small) = (-n as i8, 248 + n as u8, n as i16 * -1000);
    let (large, least, most, odd) = (-n as u32, i64::MIN + n as i64, -n as usize, n & 1 == 1);
    fgraph::mark!(integers, n, tiny, byte, small, large, least, most, odd);
}

#[inline(never)]
fn others(n: i32) {
    let (half, quarter, letter) = (n as f32 / 2.0, n as f64 / -4.0, 'é');
    let packet = &Packet { path: "/a \"b\"".into(), size: Box::new(9) };
    let (address, part, c) = ((n * 16) as *const u8, &packet.path[..2], c"for C");
    fgraph::mark!(others, half, quarter, letter, packet.path, packet.size, address, part, c);
    let long = "x".repeat(1000);
    fgraph::mark!(long_string, long, n);
    fgraph::mark!(bare);
}

#[inline(always)]
fn square(side: i32) -> i32 {
    let area = side * side;
    fgraph::mark!(inlined, side, area);
    area
}

#[inline(never)]
fn steps(n: i32) -> f64 {
    let (mut sum, mut i) = (0.0, 0);
    while i < n - 4 {
        sum += (square(i) + i + 1) as f64;
        fgraph::mark!(step, i, sum);
        i += 1;
    }
    sum + (square(n) + 4) as f64
}

fn main() {
    integers(black_box(7));
    others(black_box(7));
    println!("{}", steps(black_box(7)));
}
