"""The rules of the chain, with no I/O and no clock."""
