"""Many evaluations: the runner, stored results, statistics and the report."""
