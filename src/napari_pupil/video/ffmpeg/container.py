"""Opening a video file with FFmpeg, and reading its packets."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video import VideoStream

from napari_pupil.errors import PupilError
from napari_pupil.video.files import readable_size
from napari_pupil.video.images import IMAGE_ERRORS, open_image

# Only formats that hold their own data: a playlist would make FFmpeg open other files or URLs.
# The sound formats are here so that such a file gets the right message.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,avi,matroska,asf,mpeg,mpegts,mpegvideo,flv,mxf,dv,wav,mp3,aac,flac",
}
# Formats with no index, whose clock may restart anywhere.
STREAM_FORMATS = ("mpeg", "mpegts", "mpegvideo")
_MAX_READ_ERRORS = 100
# Tags may be in any encoding. PyAV 19 allows for that, and PyAV 18 must be told to.
_TAG_DECODING: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


def open_container(path: Path) -> InputContainer:
    """Open a local file, or raise `PupilError` with the reason why it is not a video."""
    try:
        return av.open(f"file:{path}", container_options=_OPTIONS, **_TAG_DECODING)
    except av.FFmpegError as error:
        readable_size(path)
        raise PupilError(f"{path.name}: {_diagnose(path)}") from error


def _diagnose(path: Path) -> str:
    """Say why FFmpeg could not open a file."""
    with suppress(*IMAGE_ERRORS), open_image(path):
        return "a still image, not a video"
    with path.open("rb") as file:
        if file.read(8)[4:] in (b"ftyp", b"mdat", b"moov", b"wide"):
            return "the file's index (moov) is missing or damaged; it may have been cut short"
    return "not a video, or in a format that cannot be read"


def format_name(container: InputContainer) -> str:
    """Return the short name of the container format, such as ``matroska``. MP4 is ``mov``."""
    return container.format.name.split(",")[0]


def video_stream(container: InputContainer, path: Path) -> VideoStream:
    """Choose the video stream with the largest frames, ignoring cover art."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        cause = "holds sound but no video" if container.streams.audio else "holds no video"
        raise PupilError(f"{path.name}: the file {cause}")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise PupilError(f"{path.name}: the video's codec is not supported")
    return max(streams, key=lambda s: s.codec_context.width * s.codec_context.height)


def demux(container: InputContainer) -> Iterator[av.Packet]:
    """Yield the packets of all streams from the current position, reading on past damage."""
    errors = 0
    while errors < _MAX_READ_ERRORS:
        try:
            for packet in container.demux():
                if packet.size:
                    errors = 0
                    yield packet
            return
        except av.FFmpegError:
            errors += 1
