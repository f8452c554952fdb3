"""Explanations of the technical terms, for tooltips."""

LIMBUS = "the limbus, which is the border between the iris and the white of the eye"
RATIO = f"Pupil / limbus is the pupil's diameter over that of {LIMBUS}. Zooming does not change it."
CONFIDENCE = "Confidence, from 0 to 1, falls as the edges blur, are hidden or leave the picture."
STRENGTH = "Weak, medium and strong grade the change in pupil / limbus."
VERDICT = "An accepted detection becomes your annotation. A rejected one no longer counts."
IOU = "IoU is the time that two intervals share, divided by the time that either of them covers."
CONSENSUS = "The consensus is one agreed set of reactions. Each rater's own marks stay as they are."
BLIND = "Hides the model's results and other raters' marks, and records that with each of yours."
M_MODE = (
    "M-mode: a level line through the pupil in each frame, side by side over time. The measured "
    "edges should follow the edges in it."
)
