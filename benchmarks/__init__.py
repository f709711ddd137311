"""Side-by-side measurements. Each ``bench_*`` module has ``measure(size, scratch)``."""
