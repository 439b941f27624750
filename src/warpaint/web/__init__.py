"""`warpaint web`: a page over the Python API."""
