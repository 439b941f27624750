"""The U-Net, inflated for video, with its ControlNet."""
