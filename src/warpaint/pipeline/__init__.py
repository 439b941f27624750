"""From a source and its keyframes to a finished video."""
