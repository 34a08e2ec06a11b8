"""Layouts, policies and the one transition rule."""
