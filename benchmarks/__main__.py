import argparse
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = ("accuracy", "staged", "speed", "viewer")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
parser.add_argument("--data", type=Path, required=True, help="holds surgery/ and videos/")
parser.add_argument("--model", default="default")
parser.add_argument("--split", default="val", choices=["val", "train"], help="frames to stage from")
parser.add_argument(
    "--work",
    type=Path,
    default=Path(tempfile.gettempdir()) / "napari-pupil-benchmarks",
    help="keeps the videos that are made, about 1 GB",
)
arguments = parser.parse_args()
if set(arguments.parts) - set(PARTS):
    parser.error(f"the parts are {', '.join(PARTS)}")
arguments.work.mkdir(parents=True, exist_ok=True)
for part in arguments.parts or PARTS:
    print(f"\n== {part} ==", flush=True)
    import_module(f"benchmarks.{part}").run(arguments)
