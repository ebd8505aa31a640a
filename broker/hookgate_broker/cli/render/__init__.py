"""Draws decisions and reports for a terminal."""
