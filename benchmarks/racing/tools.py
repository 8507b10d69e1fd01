"""Who races, and how each is installed and started."""

import json
import subprocess
import sys
import venv
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import snapshot_download

UPCURVE, EXPERT = "Upcurve", "Expert"
SHORT, LONG = 15, 120
ENTRANTS = Path(__file__).parent / "entrants"
_MOBILENET = "timm/mobilenetv3_large_100.ra_in1k"
_MINILMS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
_REQUIREMENTS = {
    "AutoGluon": ("autogluon.tabular[all]", "autogluon.multimodal"),
    "FLAML": ("flaml[automl]",),
    "AutoKeras": ("autokeras", "torch", "pandas", "pillow", "six"),
    EXPERT: ("catboost", "scikit-learn", "pandas", "timm", "transformers", "av"),
}


@dataclass(frozen=True)
class Rival:
    name: str
    script: str
    kinds: tuple[str, ...]
    #: Weights are fetched before the clock starts, as Upcurve's are.
    weights: tuple[str, ...] = ()
    budgets: tuple[float, ...] = (SHORT, LONG)


#: The expert's script takes the time that it takes, so it is run once.
_expert = partial(Rival, EXPERT, budgets=(LONG,))
RIVALS = (
    _expert("expert_table", ("table",)),
    _expert("expert_text", ("text",)),
    _expert("expert_pictures", ("image", "video"), (_MOBILENET,)),
    _expert("expert_audio", ("audio",), ("openai/whisper-tiny",)),
    Rival("AutoGluon", "autogluon_tabular", ("table",), budgets=(SHORT, 60, LONG)),
    Rival("AutoGluon", "autogluon_multimodal", ("text", "image"), (*_MINILMS, _MOBILENET)),
    Rival("FLAML", "flaml_tabular", ("table",)),
    Rival("AutoKeras", "autokeras_search", ("text", "image")),
)


def upcurve_commands(budget: float, tables: Path, out: Path) -> list[list[str]]:
    upcurve = [sys.executable, "-m", "upcurve"]
    return [
        [*upcurve, "fit", str(tables / "train.csv"), f"--time={budget}", "--out=run"],
        [*upcurve, "predict", "run", str(tables / "test.csv"), f"--out={out}"],
    ]


def versions(name: str, environments: Path) -> dict[str, str]:
    """Of the packages that were asked for."""
    packages = [requirement.partition("[")[0] for requirement in _REQUIREMENTS[name]]
    code = f"import json, importlib.metadata as m; print(json.dumps([*map(m.version, {packages})]))"
    found = json.loads(subprocess.check_output([_python(name, environments), "-c", code]))
    return dict(zip(packages, found, strict=True))


def made_ready(rival: Rival, environments: Path) -> tuple[str, str]:
    """Its interpreter and script, its libraries just read so that the disk costs it nothing."""
    for name in rival.weights:
        snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    command = _python(rival.name, environments), str(ENTRANTS / f"{rival.script}.py")
    subprocess.run([*command, "--help"], check=True, stdout=subprocess.DEVNULL)
    return command


def _python(name: str, environments: Path) -> str:
    folder = environments / name.lower()
    python, marker = str(folder / "bin" / "python"), folder / "installed"
    if not marker.exists():
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *_REQUIREMENTS[name]], check=True)
        marker.touch()
    return python
