"""Looks that follow the picture, such as grades and ink filters: learned, and then denoised."""
