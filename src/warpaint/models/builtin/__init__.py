"""The built-in model: a small FlowVid in pixel space, shipped inside the package."""
