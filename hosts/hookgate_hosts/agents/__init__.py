"""The coding agents. The hook command loads this, so it imports nothing that is slow to load."""
