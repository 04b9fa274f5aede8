//! The renderer against text that Linux 6.12 printed, which is kept in `linux/`.

mod sample;

use fgraph_core::{End, Nanos};
use fgraph_graph::render::{Column, Line, Origin, Outcome, Renderer, Style};
use sample::{Event, Sample};

fn render_again(text: &'static str, style: Style) -> String {
    let Sample { symbols, events, .. } = Sample::parse(text, style);
    let mut renderer = Renderer { out: String::new(), names: symbols, style };
    let mut columns = [Column::new(0), Column::new(1)];
    if text.starts_with('#') {
        renderer.header().unwrap();
    }
    let mut last_cpu = 0;
    for (cpu, event) in events {
        // Linux looks ahead in a CPU's buffer, so it prints an entry before other CPUs' lines.
        if cpu != last_cpu {
            renderer.flush(&mut columns[last_cpu]).unwrap();
        }
        last_cpu = cpu;
        let column = &mut columns[cpu];
        match event {
            Event::Entry(at, function) => renderer.entry(column, at, function),
            Event::Exit(at, function, outcome) => renderer.exit(column, at, function, outcome),
            Event::Comment(at, text) => renderer.comment(column, at, text),
            Event::Lost(count) => renderer.lost(column, count),
        }
        .unwrap();
    }
    renderer.flush(&mut columns[last_cpu]).unwrap();
    renderer.out.replace(" 0)               |  /* before the sample */\n", "")
}

macro_rules! samples {
    ($($test:ident: $file:literal $(with $option:ident)?,)*) => {$(
        #[test]
        fn $test() {
            let text = include_str!(concat!("linux/", $file, ".txt"));
            let ours = render_again(text, Style { $($option: true,)? ..Style::default() });
            for (number, (ours, linux)) in ours.lines().zip(text.lines()).enumerate() {
                assert_eq!(ours, linux, "line {}", number + 1);
            }
            assert_eq!(ours, text);
        }
    )*};
}

samples! {
    leaves_fold_as_in_linux: "graph_function",
    a_graph_that_begins_in_mid_call_matches_linux: "irq",
    lost_events_match_linux: "lost",
    comments_match_linux: "marker",
    long_durations_on_two_cpus_match_linux: "sleeptime1",
    task_switches_match_linux: "switch",
    exits_without_entries_are_named_as_in_linux: "thresh",
    the_abstime_option_matches_linux: "abstime" with abstime,
    the_proc_option_matches_linux: "proc" with proc,
    the_tail_option_matches_linux: "tail" with tail,
    the_retval_option_matches_linux: "retval" with retval,
}

fn line(style: Style, depth: u32, line: Line<&str>) -> String {
    let mut out = String::new();
    style.line(&mut out, Origin { depth, ..Origin::default() }, line).unwrap();
    out
}

#[test]
fn a_call_that_did_not_return_says_so() {
    let outcome = |end| Outcome { end, ..Outcome::returned(Nanos(5)) };
    let text = |it| line(Style::default(), 0, it);
    let prefix = " 0)   0.005 us    |  ";
    assert_eq!(text(Line::Leaf("f", outcome(End::Tail))), format!("{prefix}f(); /* [tail] */\n"));
    assert_eq!(text(Line::Exit("f", outcome(End::Open))), format!("{prefix}}} /* f [open] */\n"));
}

#[test]
fn an_overhead_mark_needs_more_than_its_limit() {
    let text = |nanos| line(Style::default(), 0, Line::Leaf("f", Outcome::returned(Nanos(nanos))));
    assert_eq!(text(10_000), " 0)   10.000 us   |  f();\n");
    assert_eq!(text(10_001), " 0) + 10.001 us   |  f();\n");
    assert_eq!(text(u64::MAX), " 0) $ 18446744073709551 us |  f();\n");
}

#[test]
fn a_32_bit_error_number_is_shown_in_decimal() {
    let text = |value| {
        let outcome = Outcome { value: Some(value), ..Outcome::returned(Nanos(0)) };
        line(Style { retval: true, ..Style::default() }, 0, Line::Leaf("f", outcome))
    };
    assert!(text(0xffff_fffe).ends_with("f(); /* = -2 */\n"));
    assert!(text(0xffff_f000).ends_with("f(); /* = 0xfffff000 */\n"));
}

#[test]
fn the_cpu_column_is_as_wide_as_the_last_cpu() {
    let text = line(Style { last_cpu: 127, ..Style::default() }, 0, Line::Entry("f"));
    assert_eq!(text, "   0)               |  f() {\n");
}

#[test]
fn a_very_deep_line_states_its_depth_and_stays_short() {
    let text = line(Style::default(), 50_000, Line::Entry("f"));
    assert!(text.ends_with("  [50000] f() {\n") && text.len() < 500);
}
