//! The callbacks that users got.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use fgraph_core::{CodeAddress, End, ReturnValue};

/// A callback.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub user: usize,
    pub function: CodeAddress,
    pub depth: u32,
    pub time: u64,
    pub what: What,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum What {
    Entry { returns_to: CodeAddress },
    Exit { end: End, duration: u64, value: ReturnValue },
    Overrun,
}

impl Event {
    pub fn overrun(user: usize) -> Self {
        Self { user, function: CodeAddress(0), depth: 0, time: 0, what: What::Overrun }
    }
}

/// A list that an interrupt may append to in mid-append.
pub struct Log {
    places: Vec<(AtomicBool, Cell<Event>)>,
    taken: AtomicUsize,
}

impl Log {
    pub fn new() -> Self {
        let places = (0..4096).map(|_| (AtomicBool::new(false), Cell::new(Event::overrun(0))));
        Self { places: places.collect(), taken: AtomicUsize::new(0) }
    }

    pub fn append(&self, event: Event) {
        let (is_filled, place) = &self.places[self.taken.fetch_add(1, SeqCst)];
        place.set(event);
        is_filled.store(true, SeqCst);
    }

    pub fn take(&self) -> Vec<Event> {
        let places = self.places[..self.taken.swap(0, SeqCst)].iter();
        places.filter(|place| place.0.swap(false, SeqCst)).map(|place| place.1.get()).collect()
    }
}

/// Each user's events together: the order between users is no promise.
pub fn by_user(mut events: Vec<Event>) -> Vec<Event> {
    events.sort_by_key(|event| event.user);
    events
}

/// Panics unless each of one user's entries has its exit, and they nest as brackets do.
pub fn assert_nested(events: &[Event]) {
    let mut open = Vec::new();
    for event in events {
        match event.what {
            What::Entry { .. } => open.push((event.function, event.depth, event.time)),
            What::Exit { duration, .. } => {
                let entry = (event.function, event.depth, event.time - duration);
                assert_eq!(open.pop(), Some(entry), "an exit without its entry: {events:#?}");
            }
            What::Overrun => {}
        }
    }
    assert_eq!(open, [], "entries without exits: {events:#?}");
}
