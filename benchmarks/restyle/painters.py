"""Programs that imitate hand work. Each takes a frame, the shot's first frame and a generator."""

import cv2
import numpy as np

from benchmarks.restyle.edits import blur, grey


def contour_angle(frame, sigma):
    light = blur(grey(frame), 1.5)
    dx, dy = cv2.Sobel(light, cv2.CV_32F, 1, 0), cv2.Sobel(light, cv2.CV_32F, 0, 1)
    return np.arctan2(blur(2 * dx * dy, sigma), blur(dx * dx - dy * dy, sigma)) / 2 + np.pi / 2


def stroke(angle, x, y, steps, stride, keeps_on):
    points, heading = [(x, y)], None
    for _ in range(steps):
        turn = angle[int(y), int(x)]
        step = np.array([np.cos(turn), np.sin(turn)])
        heading = step if heading is None or step @ heading > 0 else -step
        x, y = x + stride * heading[0], y + stride * heading[1]
        if not (0 <= x < angle.shape[1] and 0 <= y < angle.shape[0] and keeps_on(int(x), int(y))):
            break
        points.append((x, y))
    return np.array(points + points[-1:])


def draw(canvas, points, colour, width):
    line, colour = (points * 16).astype(np.int32), np.clip(colour, 0, 255).tolist()
    cv2.polylines(canvas, [line], False, colour, width, cv2.LINE_AA, 4)


def oil(frame, first, rng):
    """Bold curved strokes with bristle marks, broad first and fine only where needed."""
    canvas = blur(frame, 8).astype(np.uint8)
    for width, tolerance in ((11, 0), (6, 30), (3, 42), (1, 60)):
        model, angle = blur(frame, width / 3), contour_angle(frame, width + 3)
        spots = np.argwhere(blur(np.linalg.norm(canvas - model, axis=2), width / 2) >= tolerance)
        for y, x in rng.permutation(spots)[: len(spots) // max(width * width * 2 // 3, 4)]:
            base = model[y, x]

            def alike(u, v, model=model, base=base):
                return np.abs(model[v, u] - base).max() < 28

            points = stroke(angle, x, y, 6, width / 2 + 1, alike)
            colour = 1.15 * base - 0.15 * base.mean() + rng.normal(0, 9) + rng.normal(0, 7, 3)[::-1]
            draw(canvas, points, colour, width)
            for _ in range(width // 3):
                aside = rng.uniform(-width / 3, width / 3, 2)
                draw(canvas, points + aside, colour + rng.normal(0, 14), 1)
    return canvas


def hatch(frame, first, rng):
    """Pen hatching on grainy paper, denser in the shadows."""
    ranks = np.cumsum(np.bincount(grey(first).ravel(), minlength=256))
    light = blur((255 * ranks / ranks[-1])[grey(frame)], 1)
    grain = blur(rng.normal(0, 14, light.shape), 0.7)[..., None]
    canvas = np.clip(np.array([236, 225, 205]) + grain, 0, 255).astype(np.uint8)
    for darker, slant, share in ((200, -0.9, 70), (125, -0.7, 45), (70, 0.6, 28), (30, 1.4, 18)):
        spots = np.argwhere(light < darker)
        for y, x in rng.permutation(spots)[: len(spots) // share]:
            angle = np.broadcast_to(slant + rng.normal(0, 0.08), light.shape)
            points = stroke(angle, x, y, 7, 2, lambda u, v, limit=darker + 8: light[v, u] < limit)
            draw(canvas, points, np.array([40, 45, 70]) + rng.uniform(0, 70), 1)
    edges = cv2.Canny(cv2.GaussianBlur(frame[..., ::-1], (0, 0), 1.2), 40, 110)
    canvas[edges > 0] = (30, 35, 55)
    return canvas


def cel(frame, first, rng):
    """Flat fills from one palette, with ink where unlike fills meet."""

    def flattened(image):
        smooth = cv2.pyrMeanShiftFiltering(cv2.bilateralFilter(image, 9, 40, 7), 8, 18)
        return cv2.cvtColor(smooth, cv2.COLOR_RGB2LAB) * np.float32([0.6, 1.5, 1.5])

    cv2.setRNGSeed(1)
    samples = flattened(first).reshape(-1, 3)[::7]
    centres = cv2.kmeans(samples, 10, None, (3, 30, 0.5), 3, cv2.KMEANS_PP_CENTERS)[2]
    lab = (centres / (0.6, 1.5, 1.5) - (0, 128, 128)) * (1.05, 1.5, 1.5) + (8, 128, 128)
    palette = cv2.cvtColor(lab.clip(0, 255).astype(np.uint8)[None], cv2.COLOR_LAB2RGB)[0]
    nearest = np.square(flattened(frame)[:, :, None] - centres).sum(3).argmin(2)
    votes = [cv2.resize(blur(nearest == i, 1.8), None, fx=2, fy=2) for i in range(len(centres))]
    fills = np.stack(votes).argmax(0)
    jumps = cv2.morphologyEx(centres[fills], cv2.MORPH_GRADIENT, np.ones((4, 4)))
    canvas = palette[fills]
    canvas[np.linalg.norm(jumps, axis=2) > 24] = (18, 12, 20)
    return cv2.resize(canvas, frame.shape[1::-1], interpolation=cv2.INTER_AREA)


def dabs(frame, first, rng):
    """Round dabs of broken colour on a pale ground."""
    model = blur(frame, 1.5)
    canvas = np.full_like(frame, 235)
    for x, y in rng.uniform((0, 0), frame.shape[1::-1], (frame.size // 36, 2)):
        colour = np.clip(model[int(y), int(x)] + rng.normal(0, 16, 3), 0, 255).tolist()
        radius = int(16 * rng.uniform(2, 3.5))
        cv2.circle(canvas, (int(16 * x), int(16 * y)), radius, colour, -1, cv2.LINE_AA, 4)
    return canvas


def wash(frame, first, rng):
    """Watercolour: pooled pigment with dark rims and wandering edges, on rough paper."""

    def noise(sigma, channels=()):
        field = blur(rng.normal(size=(*frame.shape[:2], *channels)), sigma)
        return field / field.std()

    grid = np.dstack(np.meshgrid(*map(np.arange, frame.shape[1::-1]))).astype(np.float32)
    pools = cv2.medianBlur(cv2.pyrMeanShiftFiltering(frame, 7, 28), 5)
    pools = cv2.remap(pools, grid + noise(3, (2,)), None, 1, borderMode=cv2.BORDER_REFLECT) / 255
    rims = np.abs(pools - blur(pools, 1.5)).mean(2).clip(0, 0.08)
    density = 0.75 + 6 * rims + 0.07 * noise(0.8) + 0.1 * np.tanh(4 * noise(7))
    return np.uint8(255 * (0.1 + 0.9 * pools) ** density.clip(0.2)[..., None])


PAINTERS = {painter.__name__: painter for painter in (oil, hatch, cel, dabs, wash)}
