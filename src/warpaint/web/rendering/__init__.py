"""Slow work, which runs in a process of its own so that it can always be stopped."""
