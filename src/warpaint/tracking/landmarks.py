"""Recognise a surface of the keyframe however far it has moved, turned or been out of sight."""

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.tracking.fields import grey
from warpaint.tracking.flow import Mask, pixel_grid

FEWEST_MATCHES = 5
DISTINCT = 0.8  # Lowe's ratio of the best match's distance to the second best's


class Landmarks:
    def __init__(self, key: Image) -> None:
        self.sift = cv2.SIFT_create(contrastThreshold=0.02)
        self.points, self.descriptors = self.sift.detectAndCompute(grey(key), None)

    def find(self, frame: Image, where: Mask) -> Field | None:
        """The flow to the keyframe that most landmarks in a region agree on, if there is one."""
        points, descriptors = self.sift.detectAndCompute(grey(frame), where.view(np.uint8))
        if min(len(points), len(self.points)) < FEWEST_MATCHES:
            return None
        pairs = [
            (points[best.queryIdx].pt, self.points[best.trainIdx].pt)
            for best, second in cv2.BFMatcher().knnMatch(descriptors, self.descriptors, 2)
            if best.distance < DISTINCT * second.distance
        ]
        if len(pairs) < FEWEST_MATCHES:
            return None
        matrix, agreeing = cv2.estimateAffinePartial2D(*np.stack(pairs, 1, dtype=np.float32))
        # Many landmarks that all match one would give a motion that shrinks to a point.
        if matrix is None or agreeing.sum() < FEWEST_MATCHES or np.hypot(*matrix[0, :2]) < 0.3:
            return None
        grid = pixel_grid(*where.shape)
        return cv2.transform(grid, matrix) - grid
