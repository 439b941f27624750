"""Reading a file of prompts, and estimating how many things each one names."""

import re
from itertools import groupby
from pathlib import Path

from warpaint.errors import WarpaintError
from warpaint.texts import read_text

SHIPPED = Path(__file__).with_name("prompts.txt")

_FUNCTION_WORDS = re.compile(
    "a|an|the|this|that|these|those|some|each|every|no|my|your|his|her|its|our|their|he|she|it|they"
    "|and|or|but|as|while|who|which|where|is|are|was|were|has|have|very|about|above|across|after"
    "|against|along|among|around|at|before|behind|below|beneath|beside|between|by|down|during|for"
    "|from|in|inside|into|like|near|of|off|on|onto|out|outside|over|past|through|to|towards?|under"
    r"|up|upon|with|within|without|\W"
)


def read_prompts(path: Path) -> list[str]:
    """One prompt on each line. Blank lines, repeats and lines that start with # are skipped."""
    lines = dict.fromkeys(line.strip() for line in read_text(path).splitlines())
    if prompts := [line for line in lines if line and not line.startswith("#")]:
        return prompts
    raise WarpaintError(f"{path}: holds no prompts; write one on each line")


def count_nouns(prompt: str) -> int:
    """An estimate for English: one for each run of words between function words or punctuation."""
    words = re.findall(r"\w[\w'-]*|[^\w\s]", prompt.lower())
    runs = groupby(words, lambda word: _FUNCTION_WORDS.fullmatch(word) is None)
    return sum(names_something for names_something, _ in runs)
