"""The training loop that all networks share. Its schedule follows the clock, and ends with it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from upcurve.allowance import Allowance
from upcurve.context import Rows, State, prefixed, within
from upcurve.devices import device_of, mixed_precision
from upcurve.learners.base import Fitted, Learner, Lesson, Predictor
from upcurve.learners.optimisers import Optimiser
from upcurve.learners.specs import ConvNet, FineTune, Mlp

Spec = TypeVar("Spec", Mlp, ConvNet, FineTune)
_WARM_UP = 0.06


@dataclass(frozen=True)
class Recipe:
    optimisers: Sequence[Optimiser]
    batch: int
    #: Small data needs more epochs than the settings say to make this many steps.
    least_steps: int
    label_smoothing: float = 0.1
    #: A training of more steps than this lowers its rates by the root of the excess.
    full_rate_steps: float = math.inf


class NetworkLearner(Learner[Spec]):
    """A module takes raw inputs: it standardises them and, while training, augments them itself."""

    @abstractmethod
    def build(self, shape: Sequence[int], is_new: bool) -> nn.Module:
        """The module for examples of this shape. Unless it `is_new`, saved weights follow."""

    @abstractmethod
    def adapt(self, module: nn.Module, x: Tensor, y: Tensor) -> None:
        """Set what a new module takes from a sample of the training data."""

    @abstractmethod
    def recipe(self, module: nn.Module, rows: int, device: torch.device) -> Recipe: ...

    def inherit(self, module: nn.Module, weights: Mapping[str, Tensor]) -> None:
        """Start from the weights of an earlier trial."""
        module.load_state_dict(weights)

    def fit(self, lesson: Lesson, allowance: Allowance) -> Fitted:
        torch.manual_seed(lesson.seed)
        torch.set_num_threads(allowance.threads)
        device = device_of(self.context.gpu)
        x, y = (
            torch.from_numpy(np.require(a, requirements=["C", "W"])) for a in (lesson.x, lesson.y)
        )
        if lesson.earlier is not None and self.spec.validation == "holdout":
            module, seen = (
                self._restore(lesson.earlier, self.inherit),
                int(lesson.earlier["seen"][0]),
            )
        else:
            module, seen = self.build(x.shape[1:], is_new=True), 0
            with torch.no_grad():
                self.adapt(module, x[:5000], y[:5000])
        module.to(device).train()
        if device.type == "cuda" and x.nbytes < torch.cuda.mem_get_info(device)[0] / 4:
            x, y = x.to(device), y.to(device)
        recipe = self.recipe(module, len(x), device)
        whole = max(self.spec.epochs * len(x), recipe.least_steps * min(recipe.batch, len(x)))
        if seen >= whole:  # The child of a finished network has room to learn again.
            seen = whole // 2
        # A last stretch that is too short would end on a worse model than it began with.
        planned = max(whole - seen, whole // 2)
        seen += self._train(module, recipe, x, y, seen, planned, len(lesson.valid_x), allowance)
        weights = {name: value.cpu().numpy() for name, value in module.state_dict().items()}
        state = {"shape": np.array(x.shape[1:]), "seen": np.array([seen])}
        return Fitted(state | prefixed(weights, "module."), min(1, seen / whole))

    def predictor(self, state: State) -> Predictor:
        device = device_of(self.context.gpu)
        module = self._restore(state, nn.Module.load_state_dict).to(device).eval()
        batch = int(
            np.clip(2**19 // np.prod(state["shape"]), 16, 128 if device.type == "cpu" else 1024)
        )

        def predict(x: Rows) -> np.ndarray:
            torch.set_num_threads(self.context.cores.count)
            with torch.inference_mode():
                batches = torch.from_numpy(np.require(x, requirements=["C", "W"])).split(batch)
                return torch.cat([module(part.to(device)) for part in batches]).cpu().numpy()

        return predict

    def _restore(
        self, state: State, load: Callable[[nn.Module, dict[str, Tensor]], object]
    ) -> nn.Module:
        module = self.build(state["shape"].tolist(), is_new=False)
        load(module, {k: torch.tensor(v) for k, v in within(state, "module.").items()})
        return module

    def _train(
        self,
        module: nn.Module,
        recipe: Recipe,
        x: Tensor,
        y: Tensor,
        inherited: int,
        planned: int,
        held_out: int,
        allowance: Allowance,
    ) -> int:
        """Train on `planned` examples, or as many as time allows, and return how many it was."""
        device, start, seen = next(module.parameters()).device, allowance.spent(), 0
        for rows in _batches(len(x), recipe.batch, x.device):
            spent = allowance.spent() - start
            # Predicting an example, mirrored as well, costs about 0.7 of training on one.
            reserve = 0.7 * held_out * spent / seen if seen > 3 * recipe.batch else 0
            left = allowance.left() - min(reserve, (spent + allowance.left()) / 2)
            done = max(seen / planned, spent / (spent + left) if left > 0 else 1)
            if done >= 1 and seen:
                break
            if torch.get_num_threads() != allowance.threads:
                torch.set_num_threads(allowance.threads)
            with mixed_precision(device):
                scores = module(x[rows].to(device))
            self._loss(scores.float(), y[rows].to(device), recipe.label_smoothing).backward()
            steps = (inherited + (seen / done if seen else recipe.batch)) / recipe.batch
            scale = min(1, math.sqrt(recipe.full_rate_steps / steps))
            scale *= min(0.1 + done / _WARM_UP, max(0, 1 - done) / (1 - _WARM_UP), 1)
            for optimiser in recipe.optimisers:
                optimiser.step(scale)
            module.zero_grad()
            seen += len(rows)
        return seen

    def _loss(self, scores: Tensor, y: Tensor, smoothing: float) -> Tensor:
        if self.target.task == "class":
            return functional.cross_entropy(scores, y, label_smoothing=smoothing)
        if self.target.task == "multilabel":
            return functional.binary_cross_entropy_with_logits(scores, y, reduction="sum") / len(y)
        return (functional.l1_loss if self.target.metric == "mae" else functional.mse_loss)(
            scores, y
        )

    def head(self, features: int) -> nn.Linear:
        """An output layer that starts at the guess."""
        layer = nn.Linear(features, self.target.outputs)
        layer.bias.data = torch.tensor(self.objective.guess())
        return layer


def _batches(rows: int, batch: int, device: torch.device) -> Iterator[Tensor]:
    """Shuffled row numbers without end, in batches of one size."""
    batch = min(batch, rows)
    while True:
        yield from torch.randperm(rows, device=device)[: rows - rows % batch].split(batch)
