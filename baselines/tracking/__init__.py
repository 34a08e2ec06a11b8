"""Learners that keep adapting."""
