"""Edits to things: marks, recolouring, removal and backdrops, each followed in its own way."""
