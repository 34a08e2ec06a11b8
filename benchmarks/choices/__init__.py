"""Each default beside its alternatives, on tuning seeds: docs/results/choices.md."""
