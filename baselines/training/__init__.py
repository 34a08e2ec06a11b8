"""The trainer that stacks many runs into one batched network."""
