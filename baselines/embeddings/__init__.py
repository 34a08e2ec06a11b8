"""State representations that are trained first and then frozen."""
