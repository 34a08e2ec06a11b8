"""Finding, configuring and sweeping evaluators."""
