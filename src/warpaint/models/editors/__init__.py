"""Any image model paints the keyframes, and the built-in model carries them."""
