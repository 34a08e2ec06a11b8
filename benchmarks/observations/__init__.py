"""Whether embeddings help on rays, features and pixels: docs/results/observations.md."""
