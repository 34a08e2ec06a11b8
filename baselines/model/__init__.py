"""The parts of a model learned from transitions."""
