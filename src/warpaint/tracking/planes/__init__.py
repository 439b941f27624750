"""The surfaces that marks lie on: where each is, what covers it, and how it is lit."""
