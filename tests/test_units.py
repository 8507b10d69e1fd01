import pytest

from upcurve import InputError, hardware
from upcurve.units import parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("5ms", 0.005),
        ("90s", 90),
        ("10m", 600),
        ("2h", 7200),
        ("1h30m", 5400),
        ("2.5", 2.5),
        (7, 7),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-3", "0", "10ns", "nan", float("inf"), None])
def test_bad_durations(text):
    with pytest.raises(InputError, match="not a length of time"):
        parse_duration(text)


def test_sizes():
    assert [parse_size(size) for size in ("8G", "512mb", "1.5GiB")] == [2**33, 2**29, 3 * 2**29]
    with pytest.raises(InputError):
        parse_size("8")


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "100000 100000", "memory.max": "500000000"},
        {
            "cpu/cpu.cfs_quota_us": "150000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "500000000",
        },
    ],
)
def test_a_containers_limits_count(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    assert hardware.available_cores(tmp_path) == 1
    assert hardware.available_memory(tmp_path) == 500_000_000
