"""Ready-made guards, written on the public SDK alone."""
