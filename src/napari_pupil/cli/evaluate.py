"""The commands that compare detections with annotations."""

import json
import math
from pathlib import Path
from typing import Annotated

from typer import Option

from napari_pupil.cli import options

MATCH_RULE_HELP = "A match needs an IoU above this; 'paper' takes Sokolova's Eq. 5."


def evaluate(
    truth: Annotated[Path, Option(help="Annotations: CSV, XLSX, BORIS, ELAN or .pupil.")],
    predicted: Annotated[Path, Option(help="Detections: such a table, or a .pupil file.")],
    min_iou: Annotated[str, Option(help=MATCH_RULE_HELP)] = "0.3",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    rater: options.Rater = None,
    observation: Annotated[str | None, Option(help="Which one, in a BORIS export.")] = None,
    video: Annotated[Path | None, Option(help="For tables that give only frames.")] = None,
    fps: options.Fps = None,
) -> None:
    """Score detections against annotated reactions."""
    from napari_pupil.evaluation.truth import read_comparison
    from napari_pupil.reactions import scoring
    from napari_pupil.video import open_video

    rule = options.parse_rule(min_iou)
    times = None if video is None else open_video(video, fps=fps).times
    true, found = read_comparison(truth, predicted, rater, times, fps, observation)
    threshold = scoring.resolve(rule, [scoring.spans(true)], [scoring.spans(found)])
    scores = scoring.breakdowns(true, found, threshold)
    remark = scoring.remark(scores["all"])
    if as_json:
        figures = {
            name: {key: None if math.isnan(v) else v for key, v in score.figures().items()}
            for name, score in scores.items()
        }
        about = {
            "rule": "paper" if rule == "paper" else "fixed",
            "min_iou": threshold,
            "note": remark,
        }
        print(json.dumps(figures.pop("all") | about | {"breakdowns": figures}, indent=2))
        return
    source = " (the paper's Eq. 5)" if rule == "paper" else ""
    print(f"A match needs an IoU above {threshold:.3g}{source}. {remark}".strip())
    print(scoring.score_table(scores).to_string())
