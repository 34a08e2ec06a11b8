"""The chain on which leakage has a closed form."""
