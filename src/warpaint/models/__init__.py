"""The models that carry a painted keyframe through a span."""
