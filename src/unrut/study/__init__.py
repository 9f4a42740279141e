"""Comparing strategies over seeds at an equal budget."""
