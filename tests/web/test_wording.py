from pathlib import Path

import pytest

from warpaint.web.wording import for_the_page

HOME = Path("/home/ann/my projects")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (f"{HOME / '.warpaint-1' / 'upload' / 'my a.mp4'}: not a video", "my a.mp4: not a video."),
        (
            f"{HOME / 'sheets' / 'keyframe-0040.png'} is taken as marks; --kind overrides that",
            "Keyframe 40 is taken as marks.",
        ),
        (
            "pin 4=20,15:23.5,17: touches no paint; `warpaint frame` shows where that is",
            "The pin on frame 4 touches no paint.",
        ),
        ("a.png is on frame 0; if it is of frame 2, give it as 2=a.png", "a.png is on frame 0."),
        ("it is damaged; save it as PNG", "It is damaged; save it as PNG."),
    ],
)
def test_a_line_names_no_folder_and_no_command(line, shown):
    assert for_the_page(line, HOME) == shown
