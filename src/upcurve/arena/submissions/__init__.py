"""Ready submissions: the AutoDL paper's five baselines, Upcurve's entry, and the starting kit."""

import shutil
from pathlib import Path

from upcurve.files import atomically, check_is_new

_HERE = Path(__file__).parent
BASELINES = ("tabular", "image", "video", "text", "speech")
#: Each submission's folder, by name.
READY = {name: _HERE / name for name in BASELINES} | {"upcurve": _HERE / "entry"}


def write_starting_kit(folder: Path) -> None:
    """Two example submissions, a guide, and a small dataset to run them on."""
    from sklearn.datasets import load_digits

    from upcurve.data.autodl.convert import convert

    check_is_new(folder)
    digits = load_digits()
    with atomically(folder.resolve()) as draft:
        shutil.copytree(_HERE / "kit", draft, ignore=shutil.ignore_patterns("__pycache__"))
        convert((digits.images / 16, digits.target), draft / "digits", test_seed=0)
