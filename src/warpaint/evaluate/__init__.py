"""Scores, studies and the pages that report them."""
