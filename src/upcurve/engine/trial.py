"""Running one job: extract, fit and validate fold by fold, calibrate, save."""

import numpy as np
from safetensors.numpy import load_file, save_file
from threadpoolctl import threadpool_limits

from upcurve.allowance import Allowance
from upcurve.context import Context
from upcurve.data.raw import row_name
from upcurve.engine.chores import dataset_named
from upcurve.engine.events import Trial
from upcurve.engine.features import Features
from upcurve.engine.folder import cache_folder, held_out_path, scratch_folder
from upcurve.engine.folds import FOLDS, plan_folds
from upcurve.engine.tasks import Job, Workspace
from upcurve.engine.weights import calibrate
from upcurve.errors import InputError, UpcurveError, some
from upcurve.learners.base import Lesson
from upcurve.model.manifest import member_path
from upcurve.model.member import Fit, Member, Scorer
from upcurve.views.base import join

#: A first trial takes more folds until it has this many held-out rows, if it has the time.
_ENOUGH_VALIDATED = 1500


def run(job: Job, workspace: Workspace, context: Context) -> Trial:
    return _Trainer(job, workspace, context).run()


class _Trainer:
    def __init__(self, job: Job, workspace: Workspace, context: Context) -> None:
        self.job, self.folder = job, workspace.run
        self.dataset = dataset_named(job.data, workspace)
        self.validation = job.candidate.learner.validation
        self.features = Features(job, self.dataset, cache_folder(self.folder), context)
        self.learner = job.candidate.learner.open(self.dataset.schema.target, context)
        self.allowance = Allowance(context.cores, job.work, job.deadline)
        self.fold_work = self.prediction_cost = 0.0
        self.progress = 1.0

    def run(self) -> Trial:
        job = self.job
        adds_folds = job.parent is not None and job.parent.progress >= 1
        rows = job.parent.rows if job.parent and adds_folds else 0
        rows = max(rows, self.features.fill(self.allowance, self._learning_cost))
        extracted = self.features.first(rows)
        self.values = [block.values for block in extracted]
        self.readable = np.all([block.readable for block in extracted], axis=0)
        unreadable = np.flatnonzero(~self.readable)
        names = tuple(row_name(self.dataset.table, row) for row in unreadable[:5])
        if len(unreadable) > rows / 2:
            raise InputError(f"Most of the files cannot be read: {some(names)}.")

        folds = plan_folds(self.dataset, rows, self.validation == "holdout")
        with threadpool_limits(self.allowance.threads, "blas"):
            fits, scores = self._more_folds(folds) if adds_folds else self._first_folds(folds)
        loss = self._save(fits, scores)
        progress = self.progress * min(1, rows / self.features.most_rows)
        # A job that got no further than its parent shows that nothing more is to be had.
        is_stuck = (
            job.parent is not None
            and self.progress >= 1
            and rows <= job.parent.rows
            and self.allowance.left() > job.work / 2
        )
        return Trial(
            job.number,
            job.candidate,
            job.parent and job.parent.number,
            rows,
            validated=len(scores),
            has_more_folds=len(scores) < folds[-1].stop,
            progress=1.0 if adds_folds or is_stuck else progress,
            loss=loss,
            work=self.allowance.spent(),
            fold_work=self.fold_work,
            prediction_cost=self.prediction_cost * len(fits),
            unreadable=len(unreadable),
            unreadable_names=names,
        )

    def _learning_cost(self, rows: int) -> float:
        job = self.job
        cost = job.candidate.learning_cost(self.dataset.profile, rows, job.gpu is not None)
        if self.validation == "refit":  # Two fits are counted already.
            return cost * (1 + min(FOLDS, np.ceil(FOLDS * _ENOUGH_VALIDATED / rows))) / 2
        return cost

    def _first_folds(self, folds: list[slice]) -> tuple[list[Fit], np.ndarray]:
        earlier = None
        if self.job.parent and self.validation == "holdout":
            [earlier] = Member.load(member_path(self.folder, self.job.parent.number)).fits
        fits, scores = [], []
        for fold in folds:
            fit, fold_scores = self._validate(fold, earlier)
            fits.append(fit)
            scores.append(fold_scores)
            needed = self.fold_work * (2.3 if self.validation == "refit" else 1.2)
            if (
                fold.stop >= _ENOUGH_VALIDATED
                or self.progress < 1
                or self.allowance.left() < needed
            ):
                break
        # The refit may overrun the slice, but never the deadline.
        has_time = self.allowance.seconds_to_deadline() * self.allowance.threads > self.fold_work
        if self.validation == "refit" and has_time:
            time_left = Allowance(self.allowance.cores, 2 * self.fold_work, self.job.deadline)
            fits = [self._fit(slice(0, 0), None, time_left)]
        return fits, np.vstack(scores)

    def _more_folds(self, folds: list[slice]) -> tuple[list[Fit], np.ndarray]:
        parent = self.job.parent
        assert parent is not None
        fits = list(Member.load(member_path(self.folder, parent.number)).fits)
        scores = [load_file(held_out_path(self.folder, parent.number))["raw"]]
        for fold in (fold for fold in folds if fold.start >= parent.validated):
            fit, fold_scores = self._validate(fold, None)
            if self.progress < 1 and len(scores) > 1:
                break  # Time cut it short, and it would drag the others down.
            fits += [fit] if self.validation == "bag" else []
            scores.append(fold_scores)
            if self.allowance.left() < self.fold_work:
                break
        return fits, np.vstack(scores)

    def _validate(self, fold: slice, earlier: Fit | None) -> tuple[Fit, np.ndarray]:
        """Fit without the fold, and score it. An unreadable row's scores are NaN."""
        start = self.allowance.spent()
        fit = self._fit(fold, earlier, self.allowance)
        scorer = Scorer(fit, self.features.views, self.learner)
        fitted = self.allowance.spent()
        scores = scorer([values[fold] for values in self.values]).astype(np.float32)
        if not np.isfinite(scores).all():
            raise UpcurveError("its training diverged")
        scores[~self.readable[fold]] = np.nan
        self.fold_work = self.allowance.spent() - start
        self.prediction_cost = (self.allowance.spent() - fitted) / len(scores)
        return fit, scores

    def _fit(self, fold: slice, earlier: Fit | None, allowance: Allowance) -> Fit:
        rows = np.flatnonzero(self.readable)
        is_held_out = (fold.start <= rows) & (rows < fold.stop)
        train, valid = rows[~is_held_out], rows[is_held_out]
        views, y = self.features.views, self.dataset.y
        states, blocks = zip(
            *(view.fit(x[train]) for view, x in zip(views, self.values, strict=True)), strict=True
        )
        valid_x = None
        if self.validation != "refit":
            valid_x = join(
                [
                    v.transform(s, x[valid])
                    for v, s, x in zip(views, states, self.values, strict=True)
                ]
            )
        lesson = Lesson(
            join(blocks),
            y[train],
            valid_x,
            y[valid],
            categorical=views[0].categorical(states[0]),
            earlier=earlier and earlier.learner,
            seed=(self.job.seed + 1000 * self.job.number + fold.start) % 2**31,
        )
        state, self.progress = self.learner.fit(lesson, allowance)
        return Fit(states, state)

    def _save(self, fits: list[Fit], scores: np.ndarray) -> float:
        """Calibrate, leave the files for the supervisor, and return the held-out loss."""
        objective, known = self.learner.objective, self.readable[: len(scores)]
        y = self.dataset.y[: len(scores)]
        scale, bias = calibrate(objective, scores[known], y[known])
        calibrated = scale * scores + bias
        scratch = scratch_folder(self.folder)
        model, held_out = (
            member_path(scratch, self.job.number),
            held_out_path(scratch, self.job.number),
        )
        for path in (model, held_out):
            path.parent.mkdir(exist_ok=True)
        Member(self.job.candidate, fits, scale, bias).save(model)
        arrays = {"raw": scores, "calibrated": calibrated}
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, held_out)
        return float(objective.losses(calibrated[known], y[known]).mean())
