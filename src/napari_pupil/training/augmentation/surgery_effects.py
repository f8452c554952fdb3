"""Make a surgical eye look like that of another patient, operation and camera.

Pictures are float RGB, and are changed in place. `centre` and `radius` give the limbus in pixels.
"""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from napari_pupil.simulate.surgery.eye import IRISES, PUPILS, SCLERAS, Colour, pick_colour
from napari_pupil.simulate.surgery.instruments import STEEL, add_glint, add_instrument, spotlight
from napari_pupil.simulate.texture import blend, clouds, noise, soft_step, to_bytes

_INSTRUMENTS: list[Colour] = [STEEL] * 4 + [(0.15, 0.14, 0.13), (0.8, 0.8, 0.75), (0.2, 0.5, 0.7)]
_LENS_MATTER: list[Colour] = [(0.8, 0.78, 0.7), (0.75, 0.6, 0.35), (0.5, 0.33, 0.15), (0.55,) * 3]


def recolour(
    rng: np.random.Generator, picture: NDArray, pupil: NDArray, limbus: NDArray, radius: float
) -> None:
    """Give the pupil, iris and sclera new colours, and keep their texture.

    Parameters
    ----------
    rng
        The source of randomness.
    picture
        The picture to change.
    pupil, limbus
        Each pixel's depth in that disc.
    radius
        The limbus's radius.
    """
    in_pupil = soft_step(pupil, max(radius * rng.uniform(0.015, 0.05), 0.7))
    in_limbus = soft_step(limbus, max(radius * rng.uniform(0.05, 0.14), 0.7))
    shares = np.stack([in_pupil, in_limbus * (1 - in_pupil), (1 - in_limbus) * (1 - in_pupil)], -1)
    some_shares, some_pixels = shares[::4, ::4].reshape(-1, 3), picture[::4, ::4].reshape(-1, 3)
    means = some_shares.T @ some_pixels / (some_shares.sum(axis=0)[:, None] + 1e-3)
    wanted = np.array([pick_colour(rng, palette) for palette in (PUPILS, IRISES, SCLERAS)])
    wanted = means + (wanted - means) * rng.choice([0, 0.5, 1, 1, 1], (3, 1))
    brightening = wanted.mean(axis=1, keepdims=True) / (means.mean(axis=1, keepdims=True) + 0.03)
    gain = np.clip(brightening, 0.3, 2.2) * rng.uniform(0.5, 1.2, (3, 1))
    picture *= shares @ gain.astype(np.float32)
    picture += shares @ (wanted - means * gain).astype(np.float32)
    if rng.random() < 0.5:
        grain = noise(rng, pupil.shape, max(radius * rng.uniform(0.03, 0.1), 1))
        picture *= (1 + shares[..., 1] * grain * rng.uniform(0, 0.14))[..., None]
    if rng.random() < 0.35:
        arcus = np.exp(-(((limbus / radius - rng.uniform(0.07, 0.15)) / 0.07) ** 2))
        blend(picture, (0.7, 0.73, 0.68), arcus * (1 - in_pupil) * rng.uniform(0.2, 0.7))


def darken_pupil(
    rng: np.random.Generator, picture: NDArray, pupil: NDArray, limbus: NDArray, radius: float
) -> None:
    """Take the red reflex out of the pupil, and dim the iris until the two barely differ."""
    in_pupil = soft_step(pupil, max(radius * 0.025, 0.7))
    in_iris = soft_step(limbus, max(radius * 0.1, 0.7)) * (1 - in_pupil)
    grey = picture.mean(axis=2, keepdims=True)
    level = rng.uniform(0.05, 0.25)
    for share, target in ((in_pupil, level), (in_iris, level * rng.uniform(1.1, 2))):
        gain = target * share.sum() / (np.vdot(share, grey) + 1e-3)
        muted = grey + (picture - grey) * rng.uniform(0.1, 0.9)
        blend(picture, muted * gain * rng.normal(1, 0.06, 3), share)


def paste_lens(
    rng: np.random.Generator, picture: NDArray, lens: NDArray, pupil: NDArray, radius: float
) -> None:
    """Fill the pupil, in whole or in patches, with `lens`: another real pupil in the same view."""
    opacity = soft_step(pupil, max(radius * 0.025, 0.7))
    if rng.random() < 0.5:
        opacity *= soft_step(clouds(rng, pupil.shape, radius * 0.7), rng.uniform(0.1, 0.8))
    blend(picture, lens, opacity)


def cover_margin(rng: np.random.Generator, picture: NDArray, edge: NDArray, radius: float) -> None:
    """Lay lens fragments or glare over parts of an edge, which is given as (x, y) points."""
    shape = picture.shape[:2]
    y, x = np.indices(shape, np.float32)
    for _ in range(rng.integers(1, 4)):
        middle_x, middle_y = (rng.choice(edge) + rng.normal(0, 0.08 * radius, 2)).tolist()
        size = radius * rng.uniform(0.08, 0.3)
        depth = 1 - np.hypot(x - middle_x, y - middle_y) / size + 0.4 * noise(rng, shape, size + 1)
        if rng.random() < 0.4:
            blend(picture, (1, 1, 0.97), soft_step(depth, rng.uniform(0.1, 0.9)))
        else:
            grain = 1 + 0.15 * noise(rng, shape, max(size / 3, 1))
            fragment = grain[..., None] * pick_colour(rng, _LENS_MATTER)
            blend(picture, fragment, soft_step(depth, 0.25) * rng.uniform(0.5, 0.95))


def shift_colours(rng: np.random.Generator, picture: NDArray) -> None:
    """Mix the colour channels a little, as another microscope's filters and sensor do."""
    mixing = np.eye(3) + rng.normal(0, 0.12, (3, 3))
    mixing *= np.exp(rng.normal(0, 0.1, 3)) / mixing.sum(axis=0)
    picture[:] = picture @ mixing.astype(np.float32)


def expose(rng: np.random.Generator, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return a finished image at another gain, which may clip the sclera to white."""
    gain = rng.uniform(1.1, 1.9) if rng.random() < 0.65 else rng.uniform(0.35, 0.9)
    return to_bytes(image * np.float32(gain / 255))


def add_clutter(rng: np.random.Generator, picture: NDArray, centre: NDArray, radius: float) -> None:
    """Add instruments, glints, and a veil of fluid or glare."""
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        thick = rng.random() < 0.2
        add_instrument(
            picture,
            centre + rng.normal(0, 0.45 * radius, 2),
            rng.uniform(0, 2 * np.pi),
            width=radius * (rng.uniform(0.2, 0.5) if thick else rng.uniform(0.03, 0.18)),
            colour=pick_colour(rng, _INSTRUMENTS),
            blur=max(radius * rng.uniform(0, 0.1 if thick else 0.03), 0.7),
            opacity=rng.uniform(0.6 if thick else 0.85, 1),
        )
    for _ in range(rng.integers(5)):
        size = max(radius * rng.uniform(0.12, 0.32) ** 2, 0.5)
        add_glint(picture, centre + rng.normal(0, 0.5 * radius, 2), size)
    if rng.random() < 0.4:
        veil = np.clip(0.6 + 0.4 * noise(rng, picture.shape[:2], radius), 0, 1)
        colour = rng.uniform(0.4, 0.9) * rng.normal(1, 0.06, 3)
        blend(picture, colour, veil * rng.uniform(0.05, 0.45))


def relight(rng: np.random.Generator, picture: NDArray, centre: NDArray, radius: float) -> None:
    """Add a spotlight on the eye, and vary the exposure, white balance and saturation."""
    if rng.random() < 0.5:
        middle, reach = centre + rng.normal(0, 0.3 * radius, 2), radius * rng.uniform(1.3, 2.1)
        light = spotlight(picture, middle, reach, radius * rng.uniform(0.2, 0.8))
        ambient = rng.uniform(0.03, 0.35)
        picture *= (ambient + light * (rng.uniform(1, 1.45) - ambient))[..., None]
        blend(picture, rng.uniform(0, (0.12, 0.2, 0.12)), (1 - light) * rng.uniform(0, 0.7))
    picture *= (1 + rng.uniform(0, 0.2) * noise(rng, picture.shape[:2], radius * 2))[..., None]
    picture *= np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.09, 3)).astype(np.float32)
    grey = picture @ np.array([[0.3], [0.59], [0.11]], np.float32)
    saturation = 0 if rng.random() < 0.05 else rng.uniform(0.5, 1.35)
    picture[:] = np.clip(grey + (picture - grey) * saturation, 0, 1) ** float(rng.lognormal(0, 0.2))


def simulate_camera(rng: np.random.Generator, picture: NDArray) -> NDArray[np.uint8]:
    """Return an 8-bit image with noise, blur, lower resolution, burnt-in text and compression."""
    side = len(picture)
    if rng.random() < 0.4:
        picture = picture + rng.standard_normal((side, side, 1), np.float32) * rng.uniform(0, 0.03)
    image = Image.fromarray(to_bytes(picture))
    if rng.random() < 0.06:
        text = f"{rng.integers(24):02}:{rng.integers(60):02} ID {rng.integers(10**6)}"
        corner = rng.uniform(-10, side - 30, 2).tolist()
        ImageDraw.Draw(image).text(corner, text, "white", font_size=int(rng.integers(8, 22)))
    if rng.random() < 0.25:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 2.2)))
    if rng.random() < 0.3:
        low = int(side * rng.uniform(0.35, 0.9))
        image = image.resize((low, low), Image.Resampling.BILINEAR)
    if rng.random() < 0.5:
        compressed = io.BytesIO()
        image.save(compressed, "JPEG", quality=int(rng.integers(30, 95)))
        image = Image.open(compressed).convert("RGB")
    return np.array(image.resize((side, side), Image.Resampling.BILINEAR))
