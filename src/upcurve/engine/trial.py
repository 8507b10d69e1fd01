"""Running one job: extract, fit and validate fold by fold, calibrate, save."""

import time
from importlib import import_module

import numpy as np
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

from upcurve.allowance import Allowance
from upcurve.context import Context
from upcurve.data.raw import row_name
from upcurve.engine.chores import dataset_named
from upcurve.engine.events import Trial
from upcurve.engine.features import Features
from upcurve.engine.folder import cache_folder, held_out_path, scratch_folder
from upcurve.engine.folds import ENOUGH_VALIDATED, FOLDS, plan_folds
from upcurve.engine.tasks import CAP_SHARE, Job, Workspace
from upcurve.engine.weights import calibrate
from upcurve.errors import InputError, UpcurveError, some
from upcurve.files import atomically
from upcurve.learners.base import Lesson
from upcurve.model.manifest import member_path
from upcurve.model.member import Fit, Member, Scorer, save_state
from upcurve.startup import hiding
from upcurve.views.base import join

#: Core-seconds that a job may take of the margin that the supervisor leaves after its deadline.
_SLACK = 0.2


def run(job: Job, workspace: Workspace, context: Context) -> Trial:
    return _Trainer(job, workspace, context).run()


class _Trainer:
    def __init__(self, job: Job, workspace: Workspace, context: Context) -> None:
        self.job, self.folder = job, workspace.run
        self.dataset = dataset_named(job.data, workspace)
        self.validation = job.candidate.learner.validation
        self.features = Features(job, self.dataset, cache_folder(self.folder), context)
        self.learner = job.candidate.learner.open(self.dataset.schema.target, context)
        with hiding("pandas"):
            for module in job.candidate.learner.training_imports:
                import_module(module)
        if job.gpu is not None:
            from upcurve.devices import start_gpu

            start_gpu(job.gpu)
        self.allowance = Allowance(context.cores, job.work, job.deadline)
        self.fold_work = self.prediction_cost = 0.0
        self._least_training = min(0.4 * self.allowance.left(), 4)

    def run(self) -> Trial:
        job = self.job
        rows = self.features.fill(self.allowance, self._learning_cost)
        extracted = self.features.first(rows)
        self.values = [block.values for block in extracted]
        self.readable = np.all([block.readable for block in extracted], axis=0)
        unreadable = np.flatnonzero(~self.readable)
        media = self.dataset.schema.media
        names = tuple(
            row_name(self.dataset.table.select(media), row, self.dataset.origins[row])
            for row in unreadable[:5]
        )
        if len(unreadable) > rows / 2:
            raise InputError(f"Most of the files cannot be read: {some(names)}.")

        view_costs = self.features.costs() if job.prediction_cap else ()
        folds = plan_folds(self.dataset, rows, self.validation == "holdout")
        with threadpool_limits(self.allowance.threads, "blas"):
            if job.parent and job.adds_folds:
                fits, scores, progress = self._add_folds(job.parent, folds)
            else:
                fits, scores, progress = self._train(folds)
                progress *= min(1, rows / self.features.most_rows)
        fits = self._within_cap(fits, sum(view_costs))
        inherited = job.parent.training if job.parent and self.validation == "holdout" else 0
        return Trial(
            job.number,
            job.candidate,
            job.parent.number if job.parent else None,
            rows,
            validated=len(scores),
            has_more_folds=len(scores) < folds[-1].stop,
            progress=progress,
            loss=self._save(fits, scores),
            work=self.allowance.spent(),
            fold_work=self.fold_work,
            prediction_cost=self.prediction_cost * len(fits),
            unreadable=len(unreadable),
            unreadable_names=names,
            moves=job.moves,
            training=inherited + self.allowance.spent(),
            view_costs=view_costs,
            machine=job.machine,
        )

    def _within_cap(self, fits: list[Fit], seeing: float) -> list[Fit]:
        """As many of a bag's fits as can predict in the time."""
        if self.job.prediction_cap is None:
            return fits
        count = int((CAP_SHARE * self.job.prediction_cap - seeing) / self.prediction_cost)
        if count < 1:
            taken = 1000 * (seeing + self.prediction_cost)
            raise UpcurveError(f"it needs {taken:.2g} ms an example, too long for --predict-time")
        return fits[:count]

    def _learning_cost(self, rows: int) -> float:
        job = self.job
        cost = job.candidate.learning_cost(self.dataset.profile, rows, job.gpu is not None)
        if self.validation == "refit":  # Two fits are counted already.
            return cost * (1 + min(FOLDS, np.ceil(FOLDS * ENOUGH_VALIDATED / rows))) / 2
        if self.validation == "holdout":
            # A network gains more from a new row than from an old one, once it has made some steps.
            return max(cost / 2, self._least_training)
        return cost

    def _train(self, folds: list[slice]) -> tuple[list[Fit], np.ndarray, float]:
        earlier = None
        if self.job.parent and self.validation == "holdout":
            [earlier] = Member.load(member_path(self.folder, self.job.parent.number)).fits
        first, scores, progress = self._validate(folds[0], earlier)
        wanted = [fold for fold in folds[1:] if fold.start < ENOUGH_VALIDATED and progress >= 1]
        refits = self.validation == "refit"
        fits, more_scores = self._further_folds(wanted, first, reserve=refits * self.fold_work)
        fits.insert(0, first)
        # The refit may overrun the slice, but not the deadline.
        if refits and self.allowance.work_to_deadline() > self.fold_work - _SLACK:
            extra = Allowance(self.allowance.cores, 2 * self.fold_work, self.job.deadline + _SLACK)
            fits = [self._fit(slice(0, 0), first, extra)[0]]
        return fits, np.vstack([scores, *more_scores]), progress

    def _add_folds(self, parent: Trial, folds: list[slice]) -> tuple[list[Fit], np.ndarray, float]:
        fits = list(Member.load(member_path(self.folder, parent.number)).fits)
        scores = load_file(held_out_path(self.folder, parent.number))["raw"]
        self.fold_work, self.prediction_cost = parent.fold_work, parent.prediction_cost / len(fits)
        wanted = [fold for fold in folds if fold.start >= parent.validated]
        more_fits, more_scores = self._further_folds(wanted, fits[0], reserve=0)
        fits += more_fits if self.validation == "bag" else []
        return fits, np.vstack([scores, *more_scores]), 1

    def _further_folds(
        self, folds: list[slice], first: Fit, reserve: float
    ) -> tuple[list[Fit], list[np.ndarray]]:
        """As many as time allows. One that is slight beside the job may overrun its slice."""
        fits, scores = [], []
        for fold in folds:
            leeway = min(self.allowance.spent() / 4, self.allowance.work_to_deadline() + _SLACK)
            if self.fold_work + reserve > max(self.allowance.left(), leeway):
                break
            fit, fold_scores, progress = self._validate(fold, first)
            if progress < 1:  # Time cut it short, and it would drag the others down.
                break
            fits.append(fit)
            scores.append(fold_scores)
        return fits, scores

    def _validate(self, fold: slice, earlier: Fit | None) -> tuple[Fit, np.ndarray, float]:
        """Fit without the fold, and score it. An unreadable row's scores are NaN."""
        start = self.allowance.spent()
        fit, progress = self._fit(fold, earlier, self.allowance)
        scorer = Scorer(fit, self.features.views, self.learner)
        fitted = time.process_time()  # Not the clock, which another process's load would stretch.
        scores = scorer([values[fold] for values in self.values]).astype(np.float32)
        if not np.isfinite(scores).all():
            raise UpcurveError("its training diverged")
        scores[~self.readable[fold]] = np.nan
        self.fold_work = self.allowance.spent() - start
        self.prediction_cost = (time.process_time() - fitted + 1e-9) / len(scores)
        return fit, scores, progress

    def _fit(self, fold: slice, earlier: Fit | None, allowance: Allowance) -> tuple[Fit, float]:
        rows = np.flatnonzero(self.readable)
        is_held_out = (fold.start <= rows) & (rows < fold.stop)
        train, valid = rows[~is_held_out], rows[is_held_out]
        states, train_blocks, valid_blocks = [], [], []
        for view, values in zip(self.features.views, self.values, strict=True):
            state, block = view.fit(values[train])
            states.append(state)
            train_blocks.append(block)
            valid_blocks.append(view.transform(state, values[valid]))
        lesson = Lesson(
            join(train_blocks),
            self.dataset.y[train],
            join(valid_blocks),
            self.dataset.y[valid],
            categorical=self.features.views[0].categorical(states[0]),
            earlier=earlier.learner if earlier else None,
            seed=(self.job.seed + 1000 * self.job.number + fold.start) % 2**31,
        )
        state, progress = self.learner.fit(lesson, allowance)
        return Fit(states, state), progress

    def _save(self, fits: list[Fit], scores: np.ndarray) -> float:
        """Calibrate, leave the files for the supervisor, and return the held-out loss."""
        objective, known = self.learner.objective, self.readable[: len(scores)]
        y = self.dataset.y[: len(scores)]
        scale, bias = calibrate(objective, scores[known], y[known])
        calibrated = scale * scores + bias
        scratch, number = scratch_folder(self.folder), self.job.number
        with atomically(member_path(scratch, number)) as draft:
            Member(self.job.candidate, fits, scale, bias).save(draft)
        with atomically(held_out_path(scratch, number)) as draft:
            save_state({"raw": scores, "calibrated": calibrated}, draft)
        return float(objective.losses(calibrated[known], y[known]).mean())
