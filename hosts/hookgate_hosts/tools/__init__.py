"""One vocabulary for every host's tools. It does no I/O."""
