"""AutoGluon's default preset for a short budget, and its best one for CPUs for a long one."""

from autogluon.tabular import TabularPredictor
from protocol import read_heat

heat = read_heat()
metric = "roc_auc" if heat.train["label"].nunique() == 2 else "roc_auc_ovr"
predictor = TabularPredictor("label", eval_metric=metric).fit(
    heat.train,
    presets="best_quality_v150" if heat.seconds >= 100 else "medium_quality",
    time_limit=heat.seconds,
    # On two cores, fitting folds side by side would only add Ray's start-up.
    ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    dynamic_stacking=False,
)
probabilities = predictor.predict_proba(heat.test)
heat.answer(list(probabilities.columns), probabilities.to_numpy())
