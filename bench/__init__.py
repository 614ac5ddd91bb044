"""Benchmarks and endurance runs. `scripts/bench` sets them up."""
