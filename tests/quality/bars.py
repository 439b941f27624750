"""Hold scores to those that were last measured, with a little room for other CPUs' rounding.

`pytest tests/quality -rP` prints today's scores. When they get better, put them in the tests.
"""

from importlib.resources import files

ASSETS = files("warpaint") / "assets"


def as_good(name, score, measured):
    match name.split():
        case [*_, "psnr" | "shape"]:
            return score >= measured - 0.4
        case [*_, "flicker" | "error"]:
            return score <= 1.06 * measured + 0.005
        case ["revealed", "detail"]:  # it depends on which strokes happen to be chosen
            return abs(score - 1) <= abs(measured - 1) + 0.06
        case [*_, "detail" | "strokes" | "motion" | "IoU"]:
            return abs(score - 1) <= abs(measured - 1) + 0.02
        case ["spill", "%"] | ["source", "showing"]:
            return score <= 1.15 * measured + 0.01
        case ["off"]:  # percent of the frame, in specks that come and go with the patches chosen
            return score <= measured + 1
        case ["colour", "drift"]:
            return score <= measured + 0.5
    raise KeyError(name)


def check(scores, measured):
    print({name: round(float(score), 3) for name, score in scores.items()})
    worse = [
        f"{name} was {then}, and is {scores[name]:.3f}"
        for name, then in measured.items()
        if not as_good(name, scores[name], then)
    ]
    assert not worse, "; ".join(worse)
