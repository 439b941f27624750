"""Paint one frame, or describe it, and get the whole video in that look."""
