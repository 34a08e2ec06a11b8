"""True values and state distributions."""
