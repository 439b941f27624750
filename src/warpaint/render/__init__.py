"""The plan of spans, the store of rendered frames, and several processes."""
