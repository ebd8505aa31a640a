"""The record of decisions: its format, its file and its followers."""
