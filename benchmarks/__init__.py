"""hookgate beside cpex. Run it with `make bench`; docs/performance.md has the method."""
