"""Optical flow, and following surfaces with it."""
