"""What `hookgate demo` shows: a tour in the terminal, or the console with scripted agents."""
