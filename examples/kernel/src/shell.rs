//! Runs the kernel's command line.

use crate::actions::ACTIONS;
use crate::trace;

/// Runs each step of `script`: commands for the tracer, or `@action[:number]`. Steps are separated
/// by `;`. Returns whether they all worked.
pub fn run(script: &str) -> bool {
    let mut all_worked = true;
    for step in script.split(';') {
        all_worked &= run_step(step.trim());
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
