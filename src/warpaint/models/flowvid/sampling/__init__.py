"""Conditions, and the denoising of one batch of key frames."""
