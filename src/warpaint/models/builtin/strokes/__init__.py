"""Hand work, such as oils and hatching: tracked, and generated from the painting's own patches."""
