//! The kernel's own users of the tracer.

use core::cell::UnsafeCell;
use core::fmt::Write;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use fgraph_core::CodeAddress;
use fgraph_graph::filter::{Limits, Marks};
use fgraph_graph::{Entry, Exit, FrameData, GraphOps, GraphUser};

use crate::control::{self, Activity};
use crate::filter::{self, Filter};
use crate::sites::Site;
use crate::{Error, cpu};

pub const MAX_USERS: usize = 4;

static SEATS: [Seat; MAX_USERS] = [Seat::new(1), Seat::new(2), Seat::new(3), Seat::new(4)];
static GRAPH_USERS: [GraphUser; MAX_USERS] = [
    GraphUser::new(&SEATS[0]),
    GraphUser::new(&SEATS[1]),
    GraphUser::new(&SEATS[2]),
    GraphUser::new(&SEATS[3]),
];
/// A bit for each seat whose user wants plain calls.
static FUNCTION_USERS: AtomicU8 = AtomicU8::new(0);

/// A call, as the plain function tracer sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionCall {
    /// The site of the function that was called.
    pub ip: CodeAddress,
    /// Where it will return to.
    pub parent_ip: CodeAddress,
}

/// The callback of a user that needs no returns. The rules of [`GraphOps`] apply.
pub trait FunctionOps: Sync {
    /// A function has been called.
    fn call(&self, call: &FunctionCall);
}

/// A registered user, with filters of its own. There can be four at once.
///
/// Its callbacks run with interrupts masked. They may call the hooks and [`comment`](crate::comment),
/// but nothing of the control path.
#[derive(Debug)]
#[must_use = "without it the user cannot be unregistered"]
pub struct User {
    seat: usize,
}

impl User {
    /// Starts telling `ops` of calls and their returns. `settings` are its filters, written as for
    /// [`control`](crate::control): `"set_graph_function=vfs_read max_graph_depth=2"`.
    pub fn graph(ops: &'static dyn GraphOps, settings: &str) -> Result<Self, Error> {
        Self::register(Ops::Graph(ops), settings)
    }

    /// Starts telling `ops` of calls. No return is hijacked for it.
    pub fn function(ops: &'static dyn FunctionOps, settings: &str) -> Result<Self, Error> {
        Self::register(Ops::Function(ops), settings)
    }

    /// As [`control`](crate::control), on this user's filters.
    pub fn control(&self, commands: &str, out: &mut dyn Write) -> Result<(), Error> {
        control::run(SEATS[self.seat].filter, commands, out)
    }

    /// Stops the callbacks, and waits until none is running. Calls in progress return unreported.
    /// On an error the user comes back, to try again.
    pub fn unregister(self) -> Result<(), (Self, Error)> {
        let filter = SEATS[self.seat].filter;
        let result = control::change(|kernel, settings| {
            FUNCTION_USERS.fetch_and(!(1 << self.seat), Relaxed);
            settings.activities[filter.index].stop();
            cpu::sync(kernel)?;
            settings.activities[filter.index] = Activity::Vacant;
            Ok(())
        });
        result.map_err(|error| (self, error))
    }

    fn register(ops: Ops, filters: &str) -> Result<Self, Error> {
        control::change(|kernel, settings| {
            let is_vacant = |seat: &Seat| settings.activities[seat.filter.index].is_vacant();
            let seat = SEATS.iter().position(is_vacant);
            let seat = seat.ok_or(Error::new("there are four users already; unregister one"))?;
            let filter = SEATS[seat].filter;
            settings.reset(kernel, filter);
            settings.set_all(kernel, filter, filters)?;
            // SAFETY: no CPU looks at a vacant seat.
            unsafe { SEATS[seat].ops.get().write(Some(ops)) };
            settings.activities[filter.index] = match ops {
                Ops::Graph(_) => Activity::graph(&GRAPH_USERS[seat])?,
                Ops::Function(_) => {
                    FUNCTION_USERS.fetch_or(1 << seat, Release);
                    Activity::Functions
                }
            };
            Ok(Self { seat })
        })
    }
}

#[inline(always)]
pub fn has_function_users() -> bool {
    FUNCTION_USERS.load(Relaxed) != 0
}

#[inline(never)]
pub fn function_called(site: &Site, call: &FunctionCall) {
    let users = FUNCTION_USERS.load(Acquire);
    for (_, seat) in SEATS.iter().enumerate().filter(|(index, _)| users >> index & 1 != 0) {
        if let Some(Ops::Function(ops)) = seat.ops().filter(|_| seat.filter.hears(site)) {
            ops.call(call);
        }
    }
}

#[derive(Clone, Copy)]
enum Ops {
    Graph(&'static dyn GraphOps),
    Function(&'static dyn FunctionOps),
}

/// A user's callbacks behind its filter.
struct Seat {
    filter: &'static Filter,
    ops: UnsafeCell<Option<Ops>>,
}

// SAFETY: `ops` is written only while the seat is vacant, and it becomes vacant only after every
// CPU has been seen outside the tracer.
unsafe impl Sync for Seat {}

impl Seat {
    const fn new(filter: usize) -> Self {
        Self { filter: &filter::ALL[filter], ops: UnsafeCell::new(None) }
    }

    #[inline(always)]
    fn ops(&self) -> Option<Ops> {
        // SAFETY: the traced path reaches only seats that are taken.
        unsafe { *self.ops.get() }
    }

    #[inline(always)]
    fn graph(&self) -> Option<&'static dyn GraphOps> {
        if let Ops::Graph(ops) = self.ops()? { Some(ops) } else { None }
    }
}

impl GraphOps for Seat {
    fn entry(&self, entry: &Entry, data: &FrameData) -> bool {
        self.graph().is_some_and(|ops| ops.entry(entry, data))
    }

    fn exit(&self, exit: &Exit, data: &FrameData) {
        self.graph().inspect(|ops| ops.exit(exit, data));
    }

    fn overrun(&self) {
        self.graph().inspect(|ops| ops.overrun());
    }

    fn counts_sleep(&self) -> bool {
        self.filter.counts_sleep.load(Relaxed) && self.graph().is_none_or(GraphOps::counts_sleep)
    }

    fn limits(&self) -> Limits {
        let (set, own) =
            (self.filter.limits(), self.graph().map_or(Limits::NONE, GraphOps::limits));
        Limits {
            max_graph_depth: set.max_graph_depth.min(own.max_graph_depth),
            threshold: set.threshold.max(own.threshold),
        }
    }

    fn marks(&self, function: CodeAddress) -> Marks {
        let own = self.graph().map_or(Marks::NONE, |ops| ops.marks(function));
        self.filter.marks(function).with(own, true)
    }
}
