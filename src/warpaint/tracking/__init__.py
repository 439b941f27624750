"""Where each pixel of a keyframe is now, and where shots begin."""
