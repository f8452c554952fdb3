"""Changes to frames that must not change the kind of video that is detected."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def _drawn_on(frame, draw):
    image = Image.fromarray(frame)
    draw(ImageDraw.Draw(image), *image.size)
    return np.asarray(image)


def _text(pen, place, words, size, colour):
    pen.text(place, words, colour, ImageFont.load_default(size))


def caption(frame, number=0):
    def draw(pen, width, height):
        _text(pen, (8, 4), f"REC 0001 10:08:{number:02}", height / 11, "yellow")
        pen.rectangle((0, 0.88 * height, width, height), "blue")
        _text(pen, (8, 0.89 * height), "ID 600890 OD", height / 12, "white")

    return _drawn_on(frame, draw)


def logo(frame, colours=("white", "dodgerblue", "black")):
    """A clinic's logo in the shape of an eye, in the top right corner."""

    def draw(pen, width, height):
        unit = min(width, height) / 12
        x, y = width - 2 * unit, 1.3 * unit
        for (a, b), colour in zip(((1.8, 1), (0.9, 0.9), (0.4, 0.4)), colours, strict=True):
            pen.ellipse((x - a * unit, y - b * unit, x + a * unit, y + b * unit), colour)

    return _drawn_on(frame, draw)


def title_card(frame, background="navy", ink="white"):
    def draw(pen, width, height):
        pen.rectangle((0, 0, width, height), background)
        _text(pen, (width / 10, height / 4), "Case 08\nOD 2020", min(width, height) / 5, ink)

    return _drawn_on(frame, draw)


def colour_bars(frame):
    colours = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)]
    row = np.array(colours, np.uint8)[np.arange(frame.shape[1]) * 7 // frame.shape[1]] * 191
    return np.broadcast_to(row, frame.shape).copy()


def border(frame, colour=(0, 0, 0), growth=1.6):
    height, width = frame.shape[:2]
    canvas = np.full((round(height * growth), round(width * growth), 3), colour, np.uint8)
    canvas[height // 5 :, width // 5 :][:height, :width] = frame
    return canvas


def tint(frame, gains):
    return (frame * np.array(gains)).clip(0, 255).astype(np.uint8)


def grey(frame):
    return np.asarray(Image.fromarray(frame).convert("L").convert("RGB"))


def washed_out(frame):
    """Roughly as HDR video looks when its file has lost the tags that say so."""
    return (150 * ((frame + grey(frame).astype(float)) / 510) ** 0.5 + 15).astype(np.uint8)


def stretch(frame, x=1, y=1):
    height, width = frame.shape[:2]
    return np.asarray(Image.fromarray(frame).resize((round(width * x), round(height * y))))
