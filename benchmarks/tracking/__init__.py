"""Tracking against converging: the ring, IDBD, 5×5 Go and the walls."""
