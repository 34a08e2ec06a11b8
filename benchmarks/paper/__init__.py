"""The leakage paper, reproduced: ``python -m benchmarks.paper``."""
