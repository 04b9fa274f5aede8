//! `fgraph::mark!` in a kernel.

use serde_json::json;

use crate::machine::{DEBUG_KERNEL, KERNEL, boot, calls_column, run};

const TRACE_DISK: &str = "set_ftrace_filter=read_file,identify current_tracer=function_graph";

#[test]
fn each_kind_of_value_is_shown_alike_by_the_kernel_and_after_import() {
    for kernel in [&KERNEL, &DEBUG_KERNEL] {
        let log = boot(kernel, &format!("{TRACE_DISK} markers=ident*; @identify; trace dump"));
        log.assert_graph(
            r#"
            identify() {
            /* identity: model="Disk \"9\"\n", is_ready=true, letter="é", heat=36.5, bus=0x10 */
            /* identified */
            }"#,
        );
        let trace = log.import();
        assert_eq!(calls_column(&trace.replay), calls_column(&log.text));
        let values = json!({"model": "Disk \"9\"\n", "is_ready": true, "letter": "é", "heat": 36.5, "bus": 16});
        assert_eq!(trace.markers[0].values, values);
        assert_eq!(trace.markers[0].parent.as_deref(), Some("identify"));
    }
}

#[test]
fn a_marker_is_recorded_only_while_it_is_on_and_needs_no_tracer() {
    let steps = "@read; markers=file_read; @read; @identify; tracing_on=0; @read; tracing_on=1";
    let log = run(&format!("{steps} markers=!file_read; @read; trace available_markers"));
    log.assert_graph("\n /* file_read: path=\"/etc/motd\", size=2048 */");
    let mut names = log.lines().split_off(log.lines().len() - 5);
    names.sort();
    assert_eq!(names, ["file_read", "flickering", "identified", "identity", "retry"]);
}

#[test]
fn the_graph_filters_judge_a_marker_as_a_call_made_at_its_place() {
    let [read, identified] = ["read_file", "identify"];
    for (filter, expected) in [
        ("max_graph_depth=2", &[read, identified][..]),
        ("max_graph_depth=1", &[]),
        ("set_graph_function=identify", &[identified]),
        ("set_graph_notrace=identify", &[read]),
        ("set_ftrace_notrace=identify", &[read, "-"]),
    ] {
        let steps = "markers=file_read,identified; @read; @identify; dump";
        let markers = run(&format!("{TRACE_DISK} {filter} {steps}")).import().markers;
        let parents = markers.iter().map(|marker| marker.parent.as_deref().unwrap_or("-"));
        assert_eq!(Vec::from_iter(parents), expected, "{filter}");
    }
}

#[test]
fn a_marker_keeps_the_calls_around_it_under_a_threshold() {
    let steps = "tracing_thresh=60000000 markers=file_read; @identify; @read; trace";
    run(&format!("{TRACE_DISK} {steps}")).assert_graph(
        r#"
        read_file() {
        /* file_read: path="/etc/motd", size=2048 */
        }"#,
    );
}
