"""Tasks, datasets, scores and the evaluator contracts."""
