"""Running jobs, in worker processes or on a cluster."""
