"""Speed against the fastest rivals. Run `python -m benchmarks --help`."""
