"""The HTTP API. No route takes a path, an address or a model's name."""
