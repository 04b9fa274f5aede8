#[test]
fn runs_the_program() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_app")).output().unwrap();
    assert_eq!(output.status.code(), Some(7));
}
