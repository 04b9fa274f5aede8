//! Each filter gives the same graph when recording as when reading.

use std::collections::BTreeSet;

use crate::build::{CYG, FENTRY, PATCH, PG};
use crate::sandbox::Sandbox;
use crate::trace::Trace;

/// Calls `check` with each build's trace as filtered when recording, and as filtered when reading.
fn both_ways(filters: &str, check: impl Fn(&str, Trace, Trace)) {
    let filters: Vec<_> = filters.split(' ').collect();
    for mode in [PG, FENTRY, PATCH, CYG] {
        let (sandbox, program) = (Sandbox::new(), mode.build("tools/garden.c", &["-pthread"]));
        sandbox.record(&filters, &program);
        let recorded = sandbox.trace(&[]);
        sandbox.record(&[], &program);
        check(&format!("{filters:?} on {}", mode.name), recorded, sandbox.trace(&filters));
    }
}

/// `filters` must keep calls of just the functions in `names`.
fn keeps(filters: &str, names: &str) {
    both_ways(filters, |which, recorded, read| {
        assert_eq!(recorded.graph, read.graph, "{which}");
        let found: BTreeSet<_> = recorded.graph.keys().map(|call| &*call.name).collect();
        assert_eq!(found, names.split(' ').collect(), "{which}");
        assert_eq!((recorded.lost, recorded.is_unsure), (0, false), "{which}");
    });
}

#[test]
fn set_graph_function_keeps_subtrees() {
    keeps("-F branch", "branch twig leaf");
    keeps("-F path -F weather", "path stumble leaf weather on_rain twig");
    keeps("-F seed", "seed graft twig leaf");
    keeps("-F trellis", "trellis leaf");
}

#[test]
fn set_graph_notrace_drops_subtrees_and_wins() {
    keeps("-N main", "gardener branch twig leaf vine tendril");
    keeps("-F stroll -N path", "stroll twig leaf");
    keeps("-F graft -F on_rain -N weather -N twig -N seed", "graft");
}

#[test]
fn max_graph_depth_counts_from_the_outermost_match() {
    keeps("-D 1", "main gardener vine");
    keeps("-D 2", "main branch graft stroll weather trellis bench seed gardener vine tendril");
    keeps("-F branch -D 2", "branch twig leaf");
    keeps("-F stroll -D 2", "stroll path twig");
}

#[test]
fn unhooked_functions_take_up_no_level() {
    keeps("--only main --only stumble --only t*", "main stumble twig tendril trellis");
    keeps(
        "-H main -H vine -H gardener -H s* -H b* -D 1",
        "twig leaf graft path weather trellis nap tendril",
    );
    keeps("-F stroll -H path -D 2", "stroll stumble twig");
}

#[test]
fn the_caller_filter_keeps_the_paths_to_its_targets() {
    keeps("-C stumble", "main stroll path stumble");
    keeps("-C on_rain -C tendril", "main weather on_rain vine tendril");
    keeps("-C graft", "main graft");
    keeps("-C twig -F stroll", "stroll twig");
}

/// Any call can be slow on a busy machine, so two runs need not agree on more than this.
#[test]
fn a_threshold_keeps_slow_calls_with_their_callers() {
    both_ways("-t 20ms", |which, recorded, read| {
        for trace in [recorded, read] {
            assert!(trace.shortest_ns >= Some(20_000_000), "{which}: {trace:#?}");
            assert_eq!(trace.calls("main|bench|nap"), 3, "{which}");
            assert_eq!(
                [trace.parents("nap"), trace.parents("bench")],
                [["bench"].into(), ["main"].into()]
            );
        }
    });
}
