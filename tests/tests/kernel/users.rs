//! Users of the graph API, as `examples/kernel/src/actions/users.rs` has them.

use crate::machine::{TRACE_WORK, run};

#[test]
fn users_have_their_own_filters_and_frame_data_beside_the_graph_tracer() {
    let log = run(&format!("{TRACE_WORK} set_graph_notrace=fib; @users; trace"));
    let expected = [
        "leaf <- branch",
        "leaf <- branch",
        "leaf <- without_site",
        "1",
        // fib of 5, 4 and 3, then of 6 alone.
        "shallow: 4 entries, 4 returns, results add up to 18",
        // The three leaves, and not the branch that it declines.
        "picky: 3 entries, 3 returns, results add up to 7",
    ];
    assert_eq!(log.lines()[..expected.len()], expected);
    log.assert_graph(crate::graph::TREE);
}

#[test]
fn a_user_hears_of_no_call_that_began_before_it_or_ends_after_it() {
    let expected = [
        "first: 1 entries, 0 returns, results add up to 0",
        "second: 1 entries, 1 returns, results add up to 2",
        "refused: `tracing_on` is not a filter, and a user has only those",
        "refused: there are four users already; unregister one",
    ];
    assert_eq!(run("@swap_users").lines(), expected);
}
