"""A methods paragraph, from the settings that were used."""

from collections import Counter
from collections.abc import Sequence

from napari_pupil.analysis.summary import counted
from napari_pupil.exams.endpoints import DETECTOR
from napari_pupil.reactions import DetectorSettings
from napari_pupil.reactions.extrema import ORDER
from napari_pupil.reflex.comparison import RAPD_FORMULA
from napari_pupil.storage.records import CONSENSUS
from napari_pupil.study.cache import RecordingSummary

_MODELS = {
    "default": "its bundled MobileNetV3 segmentation network",
    "ellipse-rcnn": "its bundled Mask R-CNN with anchor ellipses (after Lin et al.)",
}
_SCALES = {
    "limbus": "each eye's measured white-to-white diameter",
    "ruler": "a ruler in the picture",
    "scale": "the camera's known scale",
}
_LIGHTS = {
    "brightness": "found in the picture's brightness",
    "imported": "imported",
    "protocol": "computed from the protocol",
    "hand": "placed by hand, with no latency taken",
    "none": "not known, so that reflexes were timed from the constrictions",
}


def methods_paragraphs(digests: Sequence[RecordingSummary]) -> list[str]:
    """One for each kind of video. Where recordings differ, it says how many had which."""
    paragraphs = []
    for preset, describe in (("surgery", _surgery), ("infrared", _infrared)):
        if some := [d for d in digests if d.settings.run and d.settings.run.preset == preset]:
            paragraphs.append(
                " ".join(filter(None, [_segmenting(some, preset), _scale(some), describe(some)]))
            )
    return paragraphs


def _each(phrases: Sequence[str], total: int) -> str:
    uses = Counter(phrases)
    if len(uses) == 1 and len(phrases) == total:
        return phrases[0]
    return ", or ".join(f"{phrase} ({counted(n, 'recording')})" for phrase, n in uses.most_common())


def _segmenting(digests: Sequence[RecordingSummary], preset: str) -> str:
    tools = [
        f"napari-pupil {run.software_version} and "
        f"{_MODELS.get(run.model, 'a separately trained model')} "
        f"(SHA-256 {run.model_sha256[:12]})"
        for digest in digests
        if (run := digest.settings.run)
    ]
    kind = "surgical" if preset == "surgery" else "infrared"
    corrected = sum(digest.row["corrected_frames"] for digest in digests)
    return (
        f"In {counted(len(digests), f'{kind} recording')}, the pupil and the limbus were segmented "
        f"in every frame with {_each(tools, len(digests))}. A diameter is the ellipse's major axis."
        + f" Raters corrected or checked {counted(corrected, 'frame')}."
        * bool(corrected)
    )


def _scale(digests: Sequence[RecordingSummary]) -> str:
    ways = [
        _SCALES.get(scale.source, f"an assumed, not measured, limbus of {scale.mm:g} mm")
        for digest in digests
        if (scale := digest.settings.scale)
    ]
    if not ways:
        return "Sizes were not calibrated."
    return (
        f"Sizes were converted to millimetres with {_each(ways, len(digests))}, "
        "and are as seen through the cornea."
    )


def _detector(settings: DetectorSettings) -> str:
    if settings.detector == "steps":
        way = (
            "as changes of level in pupil / limbus (the steps detector, "
            f"sensitivity {settings.sensitivity:g}"
        )
    else:
        signal = "pupil width" if settings.signal == "pupil" else "limbus minus pupil width"
        way = (
            f"between extremes of the {signal} (Sokolova et al.; Butterworth low-pass of order "
            f"{ORDER} "
            f"at {settings.cutoff_hz:g} Hz, forwards and backwards, delta {settings.delta:g}"
        )
    return f"{way}; medium from {settings.medium_from:g}, strong from {settings.strong_from:g})"


def _surgery(digests: Sequence[RecordingSummary]) -> str:
    whose = str(digests[0].row["reactions_by"]).casefold()
    reactions = "annotated by " + ("two raters in consensus" if whose == CONSENSUS else "one rater")
    if whose == DETECTOR:
        reactions = "detected " + _each(
            [_detector(d.settings.detector) for d in digests], len(digests)
        )
    return (
        "Endpoints were taken from a running median of one second, inside each operation's window "
        "and "
        "outside its exclusions; those over time needed half of the frames to be measured. "
        f"Reactions were {reactions}."
    )


def _infrared(digests: Sequence[RecordingSummary]) -> str:
    sources = [
        " and ".join(sorted({_LIGHTS[row["stimulus_source"]] for row in d.tables["reflexes"]}))
        for d in digests
    ]
    known = [source for source in sources if source]
    scored = any(digest.row.get("rapd_pairs") for digest in digests)
    return (
        "Blinks up to 0.6 s were bridged, and a reflex with one during its constriction was "
        "excluded. "
        + f"Light onsets were {_each(known, len(digests))}. "
        * bool(known)
        + "Diameters were smoothed with a quadratic Savitzky-Golay filter of 0.23 s. The baseline "
        "is "
        "the mean of the 0.5 s before the light, latency the time to the strongest negative "
        "acceleration, and T75 the time from the minimum until 75 % of the amplitude is regained."
        + f" The RAPD score is {RAPD_FORMULA}; the first light was dropped."
        * scored
    )
