"""The evaluator that learns a model from transitions, and its parts."""
