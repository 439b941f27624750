"""FlowVid on Stable Diffusion: the inflated U-Net, and the frames between its key frames."""
