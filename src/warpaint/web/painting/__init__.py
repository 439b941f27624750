"""From a journal's steps to pictures. A layer is uint8 RGBA, and is not premultiplied."""
