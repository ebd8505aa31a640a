"""The web console: its pages, and the JSON interface that they use."""
