"""AutoGluon's lightest preset. It fine-tunes the same small encoders that Upcurve starts from."""

from autogluon.multimodal import MultiModalPredictor
from protocol import read_heat

heat = read_heat()
is_english = heat.kind != "text" or heat.train["text"].map(str.isascii).mean() > 0.5
encoder = "all-MiniLM-L6-v2" if is_english else "paraphrase-multilingual-MiniLM-L12-v2"
predictor = MultiModalPredictor("label", eval_metric="accuracy", presets="medium_quality").fit(
    heat.train,
    column_types={"text": "text"} if heat.kind == "text" else None,  # It misses Chinese.
    time_limit=int(heat.seconds),
    # Its default holds out more than a CPU can predict within the budget.
    holdout_frac=min(0.2, 300 / len(heat.train)),
    hyperparameters={
        "model.hf_text.checkpoint_name": f"sentence-transformers/{encoder}",
        "model.hf_text.max_text_len": 128,
        "model.hf_text.text_trivial_aug_maxscale": 0,  # It would download a thesaurus.
        "env.batch_size": 32,
        "env.per_gpu_batch_size": 32,
        "env.num_workers": 0,
        "env.num_workers_inference": 0,
        # The rate's schedule spans these. By default the budget would end within its warm-up.
        "optim.max_epochs": 3,
        "optim.warmup_steps": 0.01,
    },
)
probabilities = predictor.predict_proba(heat.test)
heat.answer(list(probabilities.columns), probabilities.to_numpy())
