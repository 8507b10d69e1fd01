"""CatBoost, with dates taken apart, stopped early on a tenth of the rows."""

import pandas as pd
from catboost import CatBoostClassifier
from protocol import read_heat


def prepared(table: pd.DataFrame) -> pd.DataFrame:
    table = table.drop(columns=identifiers)
    for name in dates:
        moments = pd.to_datetime(table[name])
        table[name] = moments.astype("int64")
        for part in ("month", "dayofweek", "hour", "minute"):
            table[f"{name} {part}"] = getattr(moments.dt, part)
    return table.fillna(dict.fromkeys(categories, ""))


heat = read_heat()
words = heat.features.select_dtypes(exclude="number")
dates = [name for name in words if words[name].str.match(r"\d{4}-\d\d-\d\d").all()]
identifiers = [name for name in words.drop(columns=dates) if words[name].is_unique]
categories = list(words.drop(columns=dates + identifiers))
x, y, held_out = prepared(heat.features), heat.train["label"], len(heat.train) // 10
model = CatBoostClassifier(learning_rate=0.1, cat_features=categories, one_hot_max_size=10)
if held_out < 100:  # Too few to stop on.
    model.fit(x, y, verbose=100)
else:
    valid = x[:held_out], y[:held_out]
    model.fit(x[held_out:], y[held_out:], eval_set=valid, early_stopping_rounds=50, verbose=100)
heat.answer(list(model.classes_), model.predict_proba(prepared(heat.test)))
