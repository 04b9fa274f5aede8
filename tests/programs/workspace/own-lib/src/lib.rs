use std::fmt;

#[derive(Debug, Default)]
pub struct Stack<T>(Vec<T>);

impl<T> Stack<T> {
    pub fn push(&mut self, value: T) {
        self.0.push(value);
    }
}

impl<T> fmt::Display for Stack<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.0.len())
    }
}

pub trait Twice {
    fn once(&self) -> u32;

    fn twice(&self) -> u32 {
        2 * self.once()
    }
}

impl Twice for u8 {
    fn once(&self) -> u32 {
        u32::from(*self)
    }
}

#[inline(never)]
pub fn sum(count: u32) -> u32 {
    (0..count).map(|number| number + 1).sum()
}

/// Each of these needs a process of its own.
///
/// ```
/// assert!(own_lib::is_first_call());
/// ```
///
/// ```
/// assert!(own_lib::is_first_call());
/// ```
pub fn is_first_call() -> bool {
    static FIRST: std::sync::OnceLock<()> = std::sync::OnceLock::new();
    FIRST.set(()).is_ok()
}

#[cfg(test)]
mod tests {
    fn insist(is_true: bool) {
        assert!(is_true, "it is not so");
    }

    #[test]
    fn fails() {
        insist(super::sum(1) == 0);
    }
}
