"""FlowVid (Liang et al. 2024) on Stable Diffusion 1.5 and its fine-tunes."""
