//! Runs the kernel's command line.

use crate::actions::ACTIONS;
use crate::trace;

/// Begins a step of commands that runs before the second CPU and the first task start.
const EARLY: &str = "early ";

pub fn run_early(script: &str) {
    for commands in script.split(';').filter_map(|step| step.trim().strip_prefix(EARLY)) {
        trace::command(commands).unwrap_or_else(|error| panic!("{error}"));
    }
}

/// Runs each other step of `script`: commands for the tracer, or `@action[:number]`. Steps are
/// separated by `;`. Returns whether they all worked.
pub fn run(script: &str) -> bool {
    let mut all_worked = true;
    for step in script.split(';').map(str::trim).filter(|step| !step.starts_with(EARLY)) {
        all_worked &= run_step(step);
    }
    all_worked
}

fn run_step(step: &str) -> bool {
    let Some(call) = step.strip_prefix('@') else {
        return trace::command(step).inspect_err(|error| println!("error: {error}")).is_ok();
    };
    let (name, number) = call.split_once(':').unwrap_or((call, "0"));
    let action = ACTIONS.iter().find(|(known, ..)| *known == name).zip(number.parse().ok());
    match action {
        Some(((.., action), number)) => action(number),
        None => println!("error: there is no action {step}; @help lists them"),
    }
    action.is_some()
}
