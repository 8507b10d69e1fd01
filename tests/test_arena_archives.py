import stat
import warnings
from contextlib import suppress
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest
from arena_helpers import signs, submission

from upcurve.arena.archives import check_zip, unpack_zip
from upcurve.arena.submission import MOST_BYTES, Submission
from upcurve.errors import InputError


def zipped(path, *names, content="x", method=ZIP_DEFLATED):
    with ZipFile(path, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name in names:
            archive.writestr(name, content)
    return path


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def link(name):
    member = ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["../escaped"], "leads out"),
        (["a\\..\\..\\escaped"], "leads out"),
        (["{folder}/escaped"], "leads out"),
        ([link("weights")], "link"),
        (["model.py"], "twice"),
        (["a", "a/b"], "a file and a folder"),
        (["a/" * 40 + "b"], "too long"),
        (["é" * 200], "too long"),
    ],
)
def test_an_unsafe_zip_is_refused_before_anything_is_written(tmp_path, names, message):
    names = [name.format(folder=tmp_path) if isinstance(name, str) else name for name in names]
    path = zipped(tmp_path / "entry.zip", "model.py", *names)
    with pytest.raises(InputError, match=message):
        Submission.find(path).copy_to(tmp_path / "out")
    assert files_in(tmp_path) == ["entry.zip"]


def test_a_zip_cannot_expand_without_bound(tmp_path):
    path = zipped(tmp_path / "bomb.zip", "a", "b", content=bytes(600_000))
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        unpack_zip(path, tmp_path / "out", 1 << 20)
    understated = path.read_bytes().replace((600_000).to_bytes(4, "little"), b"\x09\0\0\0")
    path.write_bytes(understated)
    with pytest.raises(InputError, match="Bad CRC"):
        unpack_zip(path, tmp_path / "out", 1 << 20)
    assert (tmp_path / "out/a").stat().st_size <= 9
    with pytest.raises(InputError, match="Deflate"):
        check_zip(zipped(path, "a", method=ZIP_BZIP2), 1 << 20)
    with pytest.raises(InputError, match="20,000 files"):
        check_zip(zipped(path, *(f"{n}/" + "a/" * 30 + "b" for n in range(700))), 1 << 20)


def test_any_damage_to_a_zip_is_harmless_or_a_clear_error(tmp_path):
    path = zipped(tmp_path / "entry.zip", "model.py", "é/b", content="class Model: pass\n" * 9)
    whole, accepted = path.read_bytes(), 0
    for place in range(len(whole)):
        for damage in (0x01, 0xFF):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ damage]) + whole[place + 1 :])
            with suppress(InputError):
                Submission.find(path).check()
                accepted += 1
    assert 0 < accepted < len(whole)


def test_a_zip_of_a_folder_from_macos_or_windows_is_understood(tmp_path):
    names = ["entry/", "entry/model.py", "entry\\lib\\net.py", "__MACOSX/entry/._model.py"]
    Submission.find(zipped(tmp_path / "entry.zip", *names)).copy_to(tmp_path / "out")
    assert files_in(tmp_path / "out") == ["lib/net.py", "model.py"]


def test_a_folder_leaves_datasets_and_hidden_files_behind_and_refuses_links(tmp_path):
    folder = submission(tmp_path / "entry")
    signs(folder / "signs")
    (folder / ".env").write_text("TOKEN=1")
    (folder / "net.onnx.data").write_text("weights")
    Submission.find(folder).copy_to(tmp_path / "out")
    assert files_in(tmp_path / "out") == ["model.py", "net.onnx.data"]
    (folder / "answers").symlink_to(folder / "signs/signs.solution")
    with pytest.raises(InputError, match="'answers' is a link"):
        Submission.find(folder).check()


def test_a_submission_needs_a_model_and_at_most_300_mb(tmp_path):
    with pytest.raises(InputError, match="no model.py"):
        Submission.find(zipped(tmp_path / "entry.zip", "a.py", "b/model.py")).check()
    folder = submission(tmp_path / "entry")
    with (folder / "weights.zip").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    for path in (folder, folder / "weights.zip"):
        with pytest.raises(InputError, match="larger than 300 MB"):
            Submission.find(path).check()
    with pytest.raises(InputError, match="one of tabular"):
        Submission.find(tmp_path / "missing")
    assert (Submission.find("upcurve").path / "model.py").is_file()
