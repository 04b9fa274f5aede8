# What the scripts of both example kernels share.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
machine=$root/examples/machine
out=${CARGO_TARGET_DIR:-$root/target}
mkdir -p "$out/kernels"
out=$(cd "$out/kernels" && pwd)

# Runs the command that $FGRAPH names, or else the one of this checkout.
fgraph() {
  if [ -n "${FGRAPH:-}" ]; then
    "$FGRAPH" "$@"
  else
    cargo run --quiet --manifest-path "$root/Cargo.toml" --bin fgraph -- "$@"
  fi
}

# Runs `cargo $1` for the bare target, on the package in the folder $2.
bare_cargo() {
  local sysroot
  sysroot=$("$machine/sysroot")
  # RUSTC_BOOTSTRAP lets stable Rust take -Zpatchable-function-entry.
  RUSTC_BOOTSTRAP=1 CARGO_ENCODED_RUSTFLAGS=--sysroot=$sysroot \
    cargo "$1" --quiet --locked --manifest-path "$2/Cargo.toml" --target x86_64-unknown-none \
    --target-dir "$out" "${@:3}"
}

# Boots the kernel $1 with the command line $2. If that dumps the trace, the dump is left out of
# what is shown, and becomes fgraph.data.
boot_and_import() {
  local log status=0
  log=$(mktemp)
  "$machine/boot" "$1" "$2" | tee "$log" | sed -u '/^@fgraph /d; s/\r$//' || status=$?
  if grep -q '^@fgraph ' "$log"; then
    fgraph import --elf "$1" "$log" || status=$?
  fi
  rm -f "$log"
  return $status
}
