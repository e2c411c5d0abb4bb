# Run scripts/setup once, then `source scripts/env` to put just on the PATH.

mod js 'host/js'
mod python 'host/python'

export PATH := justfile_directory() / ".tools/bin:" + env("PATH")

[private]
default:
    @just --list

# Every check, as CI runs them
check: fresh lint test

# Rebuild the committed components, and what derives from them
components: && js::build
    scripts/components

# Fail if a committed component differs from its source
fresh:
    scripts/components --check

# Formatters, linters and type checkers
lint: && js::lint python::lint
    cargo fmt --all --check
    cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
    cargo fmt --manifest-path tests/native/Cargo.toml --check
    cargo clippy --locked --workspace --all-targets --all-features -- --deny warnings
    cargo clippy --locked --manifest-path tests/fuzz/Cargo.toml --target-dir target/fuzz -- --deny warnings
    cargo clippy --locked --manifest-path tests/native/Cargo.toml --target-dir target --all-targets -- --deny warnings

# Format all code
fmt: && js::fmt python::fmt
    cargo fmt --all
    cargo fmt --manifest-path tests/fuzz/Cargo.toml
    cargo fmt --manifest-path tests/native/Cargo.toml

# The tests of every language
test: test-rust test-native (binaries "debug") js::test python::test

# The Rust tests. Most of them wait, so they run on more threads than there are cores
test-rust *filter:
    cargo test --locked {{ filter }} -- --test-threads 4

# reprise-host as an application that does without wasmtime builds it, and its spans in OpenTelemetry
test-native:
    cargo test --locked --manifest-path tests/native/Cargo.toml --target-dir target

# Put the fakes and the command where the JS and Python tests look for them
[private]
binaries profile:
    cargo build --locked --all-targets {{ if profile == "release" { "--release" } else { "" } }}
    install target/{{ profile }}/reprise target/{{ profile }}/reprise-fakes .tools/bin/

# Every benchmark, and the chart. It takes about half an hour, once built
bench: (binaries "release") && bench-worlds js::bench-scenarios js::bench-overhead python::bench-scenarios python::bench-overhead python::bench-failover (bench-rust "chart")
    rm -f target/bench/scenarios.jsonl
    just bench-rust delivery nginx overhead hook policy scale proxy waiting start flow keys batch

# Each family of server in virtual time, through the JS package and its peers
bench-worlds *names:
    mkdir -p target/bench
    WORLDS=$PWD/target/bench/worlds.json cargo test --locked -p reprise-policy --lib export_worlds -- --ignored
    node host/js/bench/worlds.js target/bench/worlds.json {{ names }}

# Some of the Rust benchmarks, by name
bench-rust *names:
    cargo bench --locked --bench bench -- {{ names }}

# A million mixed calls through each host
soak: (binaries "release") (bench-rust "soak") js::soak python::soak
    REPRISE_SOAK_CALLS=200000 cargo test --locked --release --test suite proxy::soak -- --nocapture

# Fuzz one of the parsers in tests/fuzz/src/bin. It needs a C++ compiler
fuzz target seconds="600":
    command -v cargo-fuzz || cargo install --locked --root .tools cargo-fuzz
    mkdir -p target/fuzz/corpus/{{ target }}
    cargo fuzz run --sanitizer none --debug-assertions --fuzz-dir tests/fuzz --target-dir target/fuzz {{ target }} \
        target/fuzz/corpus/{{ target }} -- -dict=tests/fuzz/words.dict -timeout=10 -max_total_time={{ seconds }}
