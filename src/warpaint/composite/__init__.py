"""Layers: blended between keyframes, enlarged, masked, and laid over the source."""
