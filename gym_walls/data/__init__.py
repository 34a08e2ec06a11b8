"""Datasets, their collection and their files."""
