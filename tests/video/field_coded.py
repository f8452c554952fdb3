"""H.264 with each field in a packet of its own, as camcorders write it and x264 cannot.

The pixels are stored raw (I_PCM), following ITU-T H.264 section 7.3.
"""

import io
import re
from fractions import Fraction

import av

from tests.video.recordings import FPS, HEIGHT, MUXERS, WIDTH, draw


def write_field_coded(path, count):
    """Write frames whose top field shows their number, and whose bottom field is black."""
    data = b""
    for number in range(count):
        age = number % 6
        if age == 0:
            data += _parameter_sets()
        top = draw(number)[::2, :, 0]
        data += _field(top, age, bottom=False) + _field(top * 0 + 16, age, bottom=True)
    with (
        av.open(io.BytesIO(data), format="h264") as source,
        av.open(str(path), "w", MUXERS.get(path.suffix.lower())) as target,
    ):
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        assert len(packets) == 2 * count
        for number, packet in enumerate(packets):
            packet.stream, packet.time_base = stream, Fraction(1, 2 * FPS)
            packet.pts, packet.dts, packet.duration = number, number, 1
            target.mux(packet)
    return path


def _ue(value):
    code = f"{value + 1:b}"
    return "0" * (len(code) - 1) + code


def _padded(bits):
    return bits + "0" * (-len(bits) % 8)


def _unit(header, bits):
    bits = _padded(bits + "1")
    payload = int(bits, 2).to_bytes(len(bits) // 8)
    return b"\0\0\0\1" + bytes([header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)


def _parameter_sets():
    sequence = f"{77:08b}{0:08b}{30:08b}" + _ue(0) + _ue(0) + _ue(2) + _ue(2) + "0"
    sequence += _ue(WIDTH // 16 - 1) + _ue(HEIGHT // 32 - 1) + "0010"  # fields are allowed
    sequence += "1" + "0000" + f"1{1:032b}{2 * FPS:032b}1" + "0000"  # the frame rate
    picture = _ue(0) * 2 + "00" + _ue(0) * 3 + "000" + _ue(0) * 3 + "000"
    return _unit(0x67, sequence) + _unit(0x68, picture)


def _field(luma, age, bottom):
    is_key = age == 0 and not bottom
    bits = _ue(0) + _ue(7) + _ue(0) + f"{age:04b}1{bottom:b}"
    bits += (_ue(0) + "00" if is_key else "0") + _ue(0)
    for y in range(0, HEIGHT // 2, 16):
        for x in range(0, WIDTH, 16):
            samples = [*luma[y : y + 16, x : x + 16].flat, *[128] * 128]
            bits = _padded(bits + _ue(25)) + "".join(f"{sample:08b}" for sample in samples)
    return _unit(0x65 if is_key else 0x61, bits)
