#!/usr/bin/env bash
# Builds kaspad and the reference engine, and prints the folder to put on PATH.
# The first run takes about half an hour on two cores. Needs Rust, and on Debian installs the rest.
set -euo pipefail

cache=${KFORGE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kforge}
version=2.1.0
mkdir -p "$cache/bin"

if [[ $("$cache/bin/kaspad" --version 2>/dev/null || true) != *"$version"* ]]; then
    if command -v apt-get >/dev/null; then
        apt-get update
        apt-get install -y clang libclang-dev protobuf-compiler libprotobuf-dev
    fi
    # A lightly optimised node mines fast enough, and builds much sooner.
    CARGO_PROFILE_RELEASE_LTO=false CARGO_PROFILE_RELEASE_OPT_LEVEL=1 \
        cargo install kaspad --version "$version" --locked --force --root "$cache"
fi >&2

cargo build --release --locked --target-dir "$cache/reference-build" \
    --manifest-path "$(dirname "$0")/reference/Cargo.toml" >&2
install "$cache/reference-build/release/kaspa-reference" "$cache/bin/"
echo "$cache/bin"
