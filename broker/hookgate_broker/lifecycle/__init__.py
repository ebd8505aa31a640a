"""Plugin processes, reloads and an operator's actions."""
