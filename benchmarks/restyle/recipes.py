"""Make the pictures of docs/things.md: python -m benchmarks.restyle.recipes"""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.restyle import things
from benchmarks.restyle.edits import tinted
from warpaint.images import resize
from warpaint.media.stills import write_image

FOLDER = Path(__file__).parents[2] / "docs" / "images"
SHOWN, SIZE = (0, 14, 29), (135, 240)

if __name__ == "__main__":
    shot = things.crossing()
    source = shot.source
    paintings = {
        "mark": cv2.putText(
            source[0].copy(), "EST. 1892", (330, 150), 0, 0.8, (120, 10, 20), 2, 16
        ),
        "recolour": shot.over(shot.scene, [*map(tinted, shot.thing)])[0],
        "removal": shot.scene[0],
        "backdrop": shot.over(things.skies(shot), shot.thing)[0],
    }
    for kind, painted in paintings.items():
        result = things.restyled(source, painted)
        pictures = source[0], *(result[index] for index in SHOWN)
        write_image(FOLDER / f"{kind}.jpg", np.hstack([resize(x, SIZE) for x in pictures]))
