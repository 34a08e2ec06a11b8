"""Maps and curves as matplotlib figures."""
