"""Maps: what one is made of, its files, text grids and the generator."""
