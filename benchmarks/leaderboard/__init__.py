"""Every evaluator on the three maps and the generated suite."""
