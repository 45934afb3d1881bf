"""Separate a design into inks, guard a new scheme, and repaint."""
