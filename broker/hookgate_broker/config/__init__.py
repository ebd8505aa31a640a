"""hookgate.toml, and the credentials that it names."""
