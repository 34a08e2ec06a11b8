"""Where off-policy TD diverges, and how successor features leak: docs/results/off-policy.md."""
