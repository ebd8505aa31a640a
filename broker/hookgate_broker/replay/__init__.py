"""Runs recorded events through a private broker, and says which decisions changed."""
