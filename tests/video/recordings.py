"""Tiny videos in which every frame shows its own number as a bar code."""

from fractions import Fraction

import av
import numpy as np

HEIGHT, WIDTH = 64, 96
BITS = 8
FPS = 25
B_FRAMES = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0"}
OPEN_GOP = {"x264-params": B_FRAMES["x264-params"] + ":open-gop=1"}
MPEG = {"g": "12", "bf": "2", "sc_threshold": "1000000000", "qmax": "3"}
HEVC = {"x265-params": "keyint=12:bframes=3:b-adapt=0:log-level=none:pools=none"}
MUXERS = {".mts": "mpegts", ".mpg": "vob"}


def draw(number, shape=(HEIGHT, WIDTH), noise=0):
    """A bar code, lowest bit on the left, over a texture that drifts with the number."""
    height, width = shape
    bits = (number >> (np.arange(width) * BITS // width)) & 1
    grey = np.tile(40 + 170 * bits, (height, 1))
    texture = np.random.default_rng(0).integers(60, 200, (height - height // 2, width))
    grey[height // 2 :] = np.roll(texture, number, axis=1)
    grey += np.random.default_rng(number).integers(-noise, noise + 1, shape)
    return np.dstack([grey.astype(np.uint8)] * 3)


def number_in(picture):
    if picture is None:
        return None
    height, width = picture.shape[:2]
    bars = picture[height // 4, ((np.arange(BITS) + 0.5) * width / BITS).astype(int), 1]
    return int((bars > 125) @ (1 << np.arange(BITS)))


def numbers_in(pictures):
    return [number_in(picture) for picture in pictures]


def write(
    path,
    frames=range(60),
    codec="libx264",
    options=B_FRAMES,
    *,
    slots=None,
    pix_fmt="yuv420p",
    sound_s=0,
    muxer_options=None,
    prepare=None,
    noise=0,
):
    """Encode frame numbers, RGB arrays or VideoFrames, at `slots` times 1 / FPS seconds."""
    frames = [draw(f, noise=noise) if isinstance(f, int) else f for f in frames]
    frames = [av.VideoFrame.from_ndarray(f) if isinstance(f, np.ndarray) else f for f in frames]
    muxer = MUXERS.get(path.suffix.lower())
    with av.open(f"file:{path}", "w", muxer, container_options=muxer_options) as container:
        stream = container.add_stream(codec, FPS, dict(options))
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        encoder.thread_count = 1
        if prepare:
            prepare(stream)
        if sound_s:
            add_sound(container, sound_s)
        for slot, frame in zip(slots or range(len(frames)), frames, strict=True):
            frame.pts, frame.time_base = slot, Fraction(1, FPS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def add_sound(container, seconds):
    stream = container.add_stream("ac3", 48000, layout="mono", bit_rate=64000)
    silence = np.zeros((1, round(48000 * seconds)), np.float32)
    frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
    frame.sample_rate, frame.pts = 48000, 0
    container.mux(stream.encode(frame) + stream.encode())


def packet_spans(path):
    """The position and size of each video packet, in the order of storage."""
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def overwrite(path, start, data):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(data)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


# name: file name, codec, options
FORMATS = {
    "mp4": ("a.mp4", "libx264", B_FRAMES),
    "mp4 open gop": ("a.MP4", "libx264", OPEN_GOP),
    "mov hevc": ("a.MoV", "libx265", HEVC),
    "mkv": ("a.mkv", "libx264", B_FRAMES),
    "webm": ("a.webm", "libvpx", {"g": "12", "b": "2M"}),
    "avi h264": ("a.AVI", "libx264", B_FRAMES),
    "avi h264 open gop": ("a.avi", "libx264", OPEN_GOP),
    "avi mpeg4": ("a.avi", "mpeg4", MPEG),
    "avi mjpeg": ("a.avi", "mjpeg", {"strict": "-1"}),
    "mpg": ("a.mpg", "mpeg2video", MPEG),
    "mpg h264": ("a.MPG", "libx264", B_FRAMES),
    "mts": ("a.MTS", "libx264", B_FRAMES),
    "mts open gop": ("a.mts", "libx264", OPEN_GOP),
    "wmv": ("a.wmv", "wmv2", {"g": "12", "qmax": "3"}),
}


def write_format(folder, name, frames=range(60), **settings):
    file_name, codec, options = FORMATS[name]
    return write(folder / file_name, frames, codec, options, **settings)
