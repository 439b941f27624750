"""Videos, frame folders, images and audio, as users really save them."""
