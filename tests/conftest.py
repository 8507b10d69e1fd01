import os
from pathlib import Path

import pytest
from helpers import fit, people

from upcurve.pretrained import store
from upcurve.pretrained.catalogue import GRAPH


@pytest.fixture(scope="session")
def data_folder():
    if not (folder := os.environ.get("UPCURVE_DATA")):
        pytest.skip("UPCURVE_DATA does not name a folder of benchmark datasets")
    return Path(folder)


@pytest.fixture(scope="session")
def encoders():
    """The store, holding the hub's real weights for the small encoders."""
    folder = store.store_folder()
    for name in ("mobilenet", "dino-small", "minilm", "whisper-tiny"):
        store.download(name, folder)
        if not (folder / name / GRAPH).exists():
            from upcurve.pretrained.convert import convert

            convert(name, folder)
    return folder


@pytest.fixture(scope="session")
def table_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "people.csv"
    people(600).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def table_run(tmp_path_factory, table_file):
    """A finished run, which no test may change."""
    return fit(table_file, tmp_path_factory.mktemp("runs") / "run", seconds=4)
