"""Neural evaluators, each a loss on the one trainer."""
