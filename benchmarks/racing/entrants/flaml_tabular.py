"""FLAML with its defaults, told the metric and the budget."""

from flaml import AutoML
from protocol import read_heat

heat = read_heat()
metric = "roc_auc" if heat.train["label"].nunique() == 2 else "roc_auc_ovr"
automl = AutoML()
automl.fit(
    heat.features,
    heat.train["label"],
    task="classification",
    metric=metric,
    time_budget=heat.seconds,
)
heat.answer(list(automl.classes_), automl.predict_proba(heat.test))
