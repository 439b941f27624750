"""Training: clips and their captions, and the two video models' objectives."""
