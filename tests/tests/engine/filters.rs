//! A trace filtered while it is recorded equals the full trace, pruned afterwards.

use fgraph_core::{Context, Ticks};
use fgraph_graph::filter::{Limits, Marks};
use proptest::prelude::*;

use crate::cases;
use crate::functions::start_tracing;
use crate::host::{FUNCTIONS, Wishes, cpu};
use crate::tree::{Node, Span, spans, trees};

/// Replaces each of `calls` with its callees, or with nothing, as `prune` says.
fn each(calls: Vec<Span>, prune: &impl Fn(Span) -> Vec<Span>) -> Vec<Span> {
    let callees_first = |call: Span| prune(Span { callees: each(call.callees, prune), ..call });
    calls.into_iter().flat_map(callees_first).collect()
}

fn keep(calls: Vec<Span>, wanted: impl Fn(&Span) -> bool) -> Vec<Span> {
    each(calls, &|call| if wanted(&call) { vec![call] } else { vec![] })
}

fn outermost(calls: Vec<Span>, is_root: &impl Fn(&Span) -> bool) -> Vec<Span> {
    let roots =
        |call: Span| if is_root(&call) { vec![call] } else { outermost(call.callees, is_root) };
    calls.into_iter().flat_map(roots).collect()
}

fn levels(calls: Vec<Span>, count: u32) -> Vec<Span> {
    let cut = |call: Span| Span { callees: levels(call.callees, count - 1), ..call };
    if count == 0 { Vec::new() } else { calls.into_iter().map(cut).collect() }
}

/// The filters as the manual describes them, one after another.
fn pruned(calls: Vec<Span>, Wishes { limits, marks, declines }: Wishes) -> Vec<Span> {
    let has = |call: &Span, mark| marks[call.function].has(mark);
    let calls =
        each(calls, &|call| if has(&call, Marks::UNHOOKED) { call.callees } else { vec![call] });
    let calls = keep(calls, |call| !has(call, Marks::NOTRACE));
    let calls =
        each(calls, &|call| if declines[call.function] { call.callees } else { vec![call] });
    let calls = outermost(calls, &|call| !has(call, Marks::NOT_ROOT));
    let calls = levels(calls, limits.max_graph_depth);
    let calls = keep(calls, |call| call.duration >= limits.threshold.0);
    keep(calls, |call| !has(call, Marks::NOT_TARGET) || !call.callees.is_empty())
}

/// Runs `tree` for a user with `wishes`: alone, and then beside a user who wants everything.
fn check(tree: &Node, wishes: Wishes) {
    let _lock = start_tracing();
    cpu().wishes[0].set(wishes);
    tree.run();
    let alone = spans(&cpu().take_events(Context::Task));

    cpu().time.set(0);
    cpu().register(1);
    tree.run();
    let events = cpu().take_events(Context::Task);
    let (filtered, full) = events.split_at(events.partition_point(|event| event.user == 0));
    assert_eq!(spans(full), [tree.span(0)]);
    assert_eq!(spans(filtered), pruned(spans(full), wishes));
    assert_eq!(alone, spans(filtered));
}

/// Gives `mark` to about `share` of the functions.
fn marking(mark: Marks, share: f64) -> impl Strategy<Value = [Marks; FUNCTIONS]> {
    prop::array::uniform(prop::bool::weighted(share).prop_map(move |on| Marks::NONE.with(mark, on)))
}

fn limited(max_graph_depth: u32, threshold: u64) -> Wishes {
    Wishes { limits: Limits { max_graph_depth, threshold: Ticks(threshold) }, ..Wishes::default() }
}

fn marked(marks: [Marks; FUNCTIONS]) -> Wishes {
    Wishes { marks, ..Wishes::default() }
}

proptest! {
    #![proptest_config(cases(300))]

    #[test]
    fn a_depth_limit_cuts_off_the_deeper_levels(tree in trees(60), depth in 0..7u32) {
        check(&tree, limited(depth, 0));
    }

    #[test]
    fn a_threshold_drops_short_calls(tree in trees(60), threshold in 1..20u64) {
        check(&tree, limited(u32::MAX, threshold));
    }

    #[test]
    fn callees_of_unhooked_functions_move_up(tree in trees(60), marks in marking(Marks::UNHOOKED, 0.3)) {
        check(&tree, marked(marks));
    }

    #[test]
    fn notrace_drops_whole_subtrees(tree in trees(60), marks in marking(Marks::NOTRACE, 0.2)) {
        check(&tree, marked(marks));
    }

    #[test]
    fn only_subtrees_of_roots_are_kept(tree in trees(60), marks in marking(Marks::NOT_ROOT, 0.7)) {
        check(&tree, marked(marks));
    }

    #[test]
    fn a_caller_filter_keeps_the_paths_to_its_targets(
        tree in trees(60),
        marks in marking(Marks::NOT_TARGET, 0.8),
    ) {
        check(&tree, marked(marks));
    }

    #[test]
    fn callees_of_declined_calls_move_up(
        tree in trees(60),
        declines in prop::array::uniform(prop::bool::weighted(0.3)),
        depth in 1..9u32,
    ) {
        check(&tree, Wishes { declines, ..limited(depth, 0) });
    }
}

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn all_filters_at_once_equal_each_in_turn(
        tree in trees(60),
        (depth, threshold) in (1..9u32, prop_oneof![Just(0), 1..12u64]),
        each in [
            marking(Marks::UNHOOKED, 0.15),
            marking(Marks::NOTRACE, 0.08),
            marking(Marks::NOT_ROOT, 0.4),
            marking(Marks::NOT_TARGET, 0.5),
        ],
    ) {
        let marks = std::array::from_fn(|at| Marks(each.iter().map(|marks| marks[at].0).sum()));
        check(&tree, Wishes { marks, ..limited(depth, threshold) });
    }
}
