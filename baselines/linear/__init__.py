"""LSTD, with its features and their selection."""
