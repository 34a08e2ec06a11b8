"""How often intervals contain the truth: docs/results/coverage.md."""
