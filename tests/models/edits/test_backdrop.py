import cv2
import numpy as np

from warpaint.models.edits.backdrop import Plate
from warpaint.tracking.camera import shifted

SHAPE = 200, 300
SKY = np.broadcast_to(np.linspace((30, 70, 170), (250, 160, 80), 200)[:, None], (*SHAPE, 3))
WHITE = np.full((*SHAPE, 3), 215, np.uint8)


def painted(opacity, sky=SKY):
    return np.rint(WHITE + opacity[..., None] * (sky - WHITE)).astype(np.uint8)


def test_paint_that_thins_out_over_haze_leaves_no_ghost_in_the_plate():
    opacity = np.ones(SHAPE)
    opacity[80:, 100:110], opacity[80:, 110:122] = 0, 0.5
    plate = Plate(WHITE, painted(opacity))(np.eye(3))
    assert np.abs(plate - SKY)[80:, 95:130].max() < 6


def test_no_scraps_of_a_sun_stray_over_the_rest_of_a_clear_sky():
    opacity = np.ones(SHAPE)
    opacity[:, 250:] = 0
    sunny = cv2.circle(SKY.copy(), (215, 50), 20, (255, 250, 220), -1)
    plate = Plate(WHITE, painted(opacity, sunny))(shifted(60, 0))[:, 195:]
    assert np.abs(plate - cv2.blur(plate.astype(float), (5, 5)))[3:-3].max() < 4
