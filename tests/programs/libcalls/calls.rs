// rustc calls through the GOT, and keeps the address in a register for a loop.
extern "C" {
    fn getppid() -> i32;
}

#[inline(never)]
fn ask(rounds: u32) -> i32 {
    // The string gives the function a landing pad.
    let text = std::hint::black_box(String::from("kept"));
    (0..rounds).fold(text.len() as i32, |sum, _| sum ^ unsafe { getppid() })
}

fn main() {
    println!("{}", ask(std::hint::black_box(6)));
}
