"""Sets up coding agents to run hookgate-hook, and checks that they do."""
