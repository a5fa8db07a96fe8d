"""A differential fuzzer for the interpreter. Run it with `python -m tools.fuzz`."""
