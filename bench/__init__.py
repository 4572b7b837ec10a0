"""Benchmarks beside other libraries. `make bench` runs them and prints their ratios."""
