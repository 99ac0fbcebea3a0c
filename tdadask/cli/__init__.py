"""The `tdadask` command: parse, call, print."""
