"""Tasks, the quantities and their scores, and the evaluator contracts."""
