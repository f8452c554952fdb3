"""One colour for each thing, on the canvas, in plots and in reports."""

# Neither is a colour of the eye, and both read on a dark and on a light ground.
PUPIL, LIMBUS = "#e8a200", "#00a8c8"
DIRECTIONS = {"constriction": "#e8467c", "dilation": "#3d84f5", "": "#9a8fd0"}
OPACITIES = {"weak": 0.45, "medium": 0.72, "strong": 1.0, "": 0.6}
OUTCOMES = {"hit": "#2aa860", "miss": "#e0402a", "false alarm": "#f08c1a"}
CORRECTED = "#2aa860"
NEUTRAL = "#8a8f98"
KINDS = {"window": "#2aa860", "excluded": "#b5651d", "phase": "#7f8fc4", "landmark": "#c060d0"}
KINDS["blink"] = NEUTRAL
# A pupil's curve, and the light on that eye: red for right and blue for left, as in Lin's Fig. 6.
SIDES = {"right": "#f0505a", "left": "#3d8df5", "both": "#b070e0", "unknown": PUPIL}
CURVES = {"pupil": PUPIL, "limbus": LIMBUS, **SIDES}
ERROR = "#e8553f"
