"""What the user made: a source, keyframes, masks and options, checked and saved."""
