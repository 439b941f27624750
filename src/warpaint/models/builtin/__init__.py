"""The built-in model: it tells a keyframe's medium, and carries each in its own way."""
