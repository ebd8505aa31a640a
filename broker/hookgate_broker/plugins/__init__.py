"""Which plugins are connected, and the calls to them."""
