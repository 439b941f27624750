"""Schedules, samplers and the training loop, shared by every model.

A noise level is given by its `signal`, from 0 (pure noise) to 1 (clean):
noisy = signal * clean + sqrt(1 - signal^2) * noise.
"""
