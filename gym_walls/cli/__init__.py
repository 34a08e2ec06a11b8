"""The ``gym-walls`` command: arguments and printing."""
