import numpy as np
import pandas as pd
import pytest
from helpers import csv_rows, first_model, fit, prepared, ramps, run

import upcurve
from upcurve.data.longform import collapse
from upcurve.data.media import references
from upcurve.data.sources import open_data


def long_table(rows, seed=0):
    """Shuffled, so that only the `when` column gives the order."""
    parts = [
        pd.DataFrame(series, columns=list("xyz")).assign(
            unit=f"u{number}", when=pd.date_range("2024-01-01", periods=len(series), freq="h"),
            site="north" if number % 3 else "south", label=label,
        )
        for number, (series, label) in enumerate(zip(*ramps(rows, seed), strict=True))
    ]  # fmt: skip
    return pd.concat(parts).sample(frac=1, random_state=0)


def test_a_long_table_gives_one_row_for_each_series(tmp_path):
    long_table(80).to_csv(tmp_path / "train.csv", index=False)
    new = long_table(10, seed=1)
    new.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    out = fit(tmp_path / "train.csv", tmp_path / "run", "--series=unit", "--order=when")
    rows = csv_rows(run("predict", out, tmp_path / "new.csv").stdout)
    assert [row["prediction"] for row in rows] == new.drop_duplicates("unit").label.tolist()
    model = upcurve.load(out)
    assert [(f.name, f.kind) for f in model.schema.fields] == [
        ("unit", "series"),
        ("site", "category"),
    ]
    assert model.evaluate(new)["rows"] == 10


@pytest.mark.parametrize(
    ("change", "reading", "message"),
    [
        ({"label": lambda frame: frame.x > 0}, {"series": "unit"}, "changes within a series"),
        (
            {"unit": lambda frame: frame.unit.mask(frame.z > 0)},
            {"series": "unit"},
            "names no series",
        ),
        ({}, {"series": "unit", "order": "site"}, "must hold numbers or dates"),
        ({}, {"order": "when"}, "needs --series"),
    ],
)
def test_a_bad_long_table_is_refused(change, reading, message):
    with pytest.raises(upcurve.InputError, match=message):
        prepared(long_table(8).assign(**change), **reading)


def test_a_channel_keeps_the_decimal_mark_that_it_was_trained_with(tmp_path):
    rows = "".join(f"u{n // 2};{n},5;{n // 2 % 2}\n" for n in range(12))
    (tmp_path / "train.csv").write_text(f"unit;x;label\n{rows}")
    (tmp_path / "new.csv").write_text('unit,x\nu,"1,234"\nu,"2,345"\n')
    form = prepared(tmp_path / "train.csv", series="unit").dataset.schema.long_form
    [series] = references(collapse(open_data(tmp_path / "new.csv", "test"), form).column("unit"))
    assert series.tolist() == [[1.234], [2.345]]


def test_a_list_of_arrays_with_gaps():
    series, labels = ramps(120)
    for example in series:
        example[3, 0], example[:, 1] = np.nan, np.nan
    model = first_model(series[:100], labels[:100])
    assert model.evaluate(series[100:], labels[100:])["accuracy"] > 0.9
    assert len(model.predict([series[0][:1], np.zeros((5000, 3))])) == 2
    with pytest.raises(upcurve.InputError, match=r"shaped \(steps, 3\)"):
        model.predict([np.zeros((20, 4))])


def test_one_array_is_read_as_the_list_of_its_rows():
    random = np.random.default_rng(0)
    X, y = random.normal(5, 3, (30, 12, 3)), np.arange(30) % 2
    X[0, :3, 0] = np.nan, np.inf, 1e9
    before = X.copy()
    model = first_model(X[1:], y[1:])
    ragged = model.predict_proba([*X, X[0, :5]])[:-1]
    np.testing.assert_allclose(model.predict_proba(X), ragged, atol=1e-5)
    np.testing.assert_array_equal(X, before)
    with pytest.raises(upcurve.InputError, match=r"shaped \(12, 2\)"):
        model.predict(X[..., :2])


def test_regression_on_one_array():
    random = np.random.default_rng(0)
    cycles = random.uniform(1, 5, 300)
    x = np.sin(2 * np.pi * cycles[:, None] * np.linspace(0, 1, 60) + random.uniform(0, 6, (300, 1)))
    regressor = upcurve.Regressor(time=3).fit(x[:250, :, None], cycles[:250])
    assert regressor.score(x[250:, :, None], cycles[250:]) > 0.95


@pytest.mark.parametrize(
    ("shape", "dtype", "kind"),
    [
        ((20, 3), float, "series"),
        ((20, 20), float, "image"),
        ((20, 3), np.uint8, "image"),
        ((3, 20, 20), float, "image"),
        ((8000, 1), float, "audio"),
        ((6, 8, 8), np.uint8, "video"),
        ((6, 8, 8, 3), np.uint8, "video"),
    ],
)
def test_an_arrays_shape_gives_its_kind(shape, dtype, kind):
    x = np.random.default_rng(0).integers(0, 200, (6, *shape)).astype(dtype)
    assert prepared(x, [0, 1] * 3).dataset.schema.fields[0].kind == kind
