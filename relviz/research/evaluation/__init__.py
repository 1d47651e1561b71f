"""The benchmarks' protocols and measures."""
