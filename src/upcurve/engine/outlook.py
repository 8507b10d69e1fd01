"""How each candidate is expected to do by the deadline, from how it has done so far."""

import math

from upcurve.engine.events import Trial
from upcurve.engine.history import History
from upcurve.learners.specs import ConvNet
from upcurve.model.candidate import Candidate

_WORST_HANDICAP, _WORST_HANDICAP_IF_USEFUL = 12, 6
#: A new network's loss falls about as this power of its training.
_NETWORK_POWER = 0.2


class Outlook:
    def __init__(self, history: History, work_left: float) -> None:
        standings = history.standings
        #: The newest trial of each candidate, once a blend has ranked it.
        self.latest = {c: t for c, t in history.latest().items() if t.number in standings.ratios}
        promising = [history.living[n] for n in standings.promising if n in history.living]
        #: The candidates that are in the blend, or nearly.
        self.useful = {trial.candidate for trial in history.members() + promising}
        # Loss falls as a power of the work. The power fits the benchmark's learning curves: about
        # 0.3 where the labels are clean, and 0.03 where half of the loss is noise.
        self._power = max(0.02, 0.35 * standings.explained**3)

        def log_final_loss(trial: Trial) -> float:
            affordable = 1 + 0.7 * max(0, work_left) / (history.behind(trial) + 1e-3)
            growth = min(1 / max(trial.progress, 1e-6), affordable)
            power = max(self._power, _own_power(history, trial))
            return math.log(standings.ratios[trial.number] + 1e-9) - power * math.log(growth)

        finals = {candidate: log_final_loss(trial) for candidate, trial in self.latest.items()}
        self.leader = min(finals, key=finals.__getitem__, default=None)
        lowest = min(finals.values(), default=0)
        #: The log of each candidate's expected final loss over the leader's.
        self.gaps = {candidate: final - lowest for candidate, final in finals.items()}

    def handicap(self, candidate: Candidate) -> float:
        """1 for the leader. For others, it grows with the work that they would need to catch up."""
        if candidate == self.leader:
            return 1
        worst = _WORST_HANDICAP_IF_USEFUL if candidate in self.useful else _WORST_HANDICAP
        catching_up = 2 * math.exp(min(self.gaps[candidate] / self._power, 10))
        return min(catching_up, worst * self.hopelessness(candidate))

    def hopelessness(self, candidate: Candidate) -> float:
        """Above 1 for what is far behind. Not for a network, whose first steps say too little."""
        is_network = candidate.learner.validation == "holdout"
        return 1 if is_network else math.exp(2 * min(max(self.gaps[candidate] - 0.4, 0), 1.5))

    def is_contender(self, candidate: Candidate, within: float) -> bool:
        return candidate in self.useful or self.gaps[candidate] < within

    def ranked(self) -> list[Candidate]:
        return sorted(self.latest, key=lambda c: (c not in self.useful, self.gaps[c]))


def _own_power(history: History, trial: Trial) -> float:
    """A weak blend may mean noisy labels, or only that no network has had time yet."""
    if not isinstance(trial.candidate.learner, ConvNet):
        return 0
    first = next(t for t in history.networks if t.candidate.views == trial.candidate.views)
    if trial.training < 2 * first.training + 1e-6:
        return _NETWORK_POWER
    gain = math.log((first.loss + 1e-9) / (trial.loss + 1e-9))
    return min(_NETWORK_POWER, gain / math.log(trial.training / (first.training + 1e-9)))
