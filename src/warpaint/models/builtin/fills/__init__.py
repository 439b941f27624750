"""Flat fills and ink, as on an animation cel: each frame is drawn anew from the palette."""
