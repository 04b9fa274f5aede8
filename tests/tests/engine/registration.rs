//! Users come and go while calls are in progress, and each hears the ends of its own calls only.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread;

use fgraph_core::Context;
use fgraph_graph::{Entry, Exit, FrameData, GraphOps, GraphUser, Registration, RegistryFull};

use crate::host::{Cpu, USERS, Users, cpu, new_task};
use crate::machine::{Call, Machine};
use crate::stepping::{Boundary, Then, at_every_boundary, interrupted};

/// A user that signs each frame on entry, and looks for its signature on exit.
#[derive(Default)]
struct Signer {
    own_exits: AtomicUsize,
    foreign_exits: AtomicUsize,
}

impl Signer {
    fn new() -> (&'static Self, &'static GraphUser) {
        let signer: &Self = Box::leak(Box::default());
        (signer, Box::leak(Box::new(GraphUser::new(signer))))
    }

    fn signature(&self, function: usize) -> [u64; 2] {
        [std::ptr::from_ref(self).addr() as u64, function as u64]
    }
}

impl GraphOps for Signer {
    fn entry(&self, entry: &Entry, data: &FrameData) -> bool {
        let signature = self.signature(entry.function.0);
        data.iter().zip(signature).for_each(|(word, value)| word.store(value, Relaxed));
        true
    }

    fn exit(&self, exit: &Exit, data: &FrameData) {
        let found = data.each_ref().map(|word: &AtomicU64| word.swap(0, Relaxed));
        let is_own = found == self.signature(exit.function.0);
        if is_own { &self.own_exits } else { &self.foreign_exits }.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_full_registry_refuses_a_user_until_one_leaves() {
    let users: &Users = Box::leak(Box::default());
    let mut seats: Vec<_> = (0..USERS).map(|_| users.register(Signer::new().1).unwrap()).collect();
    assert_eq!(users.register(Signer::new().1).err(), Some(RegistryFull));
    seats.pop().unwrap().unregister();
    assert_eq!(users.users(), USERS - 1);
    assert!(users.register(Signer::new().1).is_ok());
}

/// Has `race` run a call and a change of user against each other, at each boundary in turn.
fn race_call_and_change(race: impl Fn(Boundary<'_>, &mut dyn FnMut(), &mut dyn FnMut())) {
    at_every_boundary(|boundary| {
        let users = Cpu::reset().users.get();
        let machine = Machine::new(new_task::<4>());
        let [(old, old_user), (new, new_user)] = [Signer::new(), Signer::new()];
        let mut seat = users.register(old_user).ok();
        let [outer, inner, last] = [0, 1, 2].map(|level| Call::new(Context::Task, level, level));
        machine.call(outer);
        let mut calls = || {
            machine.call(inner);
            machine.finish(inner);
            machine.call(last);
        };
        race(boundary, &mut calls, &mut || {
            seat.take().unwrap().unregister();
            seat = users.register(new_user).ok();
        });
        machine.finish(last);
        machine.finish(outer);
        seat.unwrap().unregister();
        assert_eq!([old, new].map(|user| user.foreign_exits.load(Relaxed)), [0, 0]);
    });
}

#[test]
fn a_user_that_takes_a_seat_at_any_instruction_of_a_call_gets_no_old_exit() {
    race_call_and_change(|boundary, calls, change| interrupted(boundary, Then::Run, calls, change));
}

#[test]
fn a_call_at_any_instruction_of_a_change_of_user_ends_for_the_user_that_it_began_for() {
    race_call_and_change(|boundary, calls, change| interrupted(boundary, Then::Run, change, calls));
}

#[test]
fn users_that_change_while_other_threads_trace_get_only_their_own_exits() {
    let users: &Users = Box::leak(Box::default());
    let (seat, signers) = (Mutex::new(None::<Registration>), Mutex::new(Vec::new()));
    let change_user = || {
        let (signer, user) = Signer::new();
        signers.lock().unwrap().push(signer);
        let mut seat = seat.lock().unwrap();
        if let Some(registration) = seat.take() {
            registration.unregister();
        }
        *seat = users.register(user).ok();
    };
    let trace = || {
        Cpu::reset().users.set(users);
        let machine = Machine::new(new_task::<4>());
        for round in 0..100_000 {
            cpu().spend(1);
            let calls = [0, 1, 2].map(|level| Call::new(Context::Task, level, level));
            calls.iter().for_each(|&call| machine.call(call));
            if round % 8 == 0 {
                change_user();
            }
            calls.iter().rev().for_each(|&call| machine.finish(call));
        }
        assert_eq!(machine.task.stack().top().depth(), 0);
    };
    thread::scope(|scope| drop([(); 3].map(|()| scope.spawn(trace))));
    let signers = signers.into_inner().unwrap();
    assert!(signers.iter().all(|signer| signer.foreign_exits.load(Relaxed) == 0));
    assert!(signers.iter().any(|signer| signer.own_exits.load(Relaxed) > 0));
}
