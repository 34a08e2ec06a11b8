"""Gymnasium shells over the transition rule."""
