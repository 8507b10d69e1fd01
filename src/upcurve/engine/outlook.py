"""How each candidate is expected to do by the deadline, from how it has done so far."""

import math

from upcurve.engine.events import Trial
from upcurve.engine.history import History
from upcurve.model.candidate import Candidate

_WORST_HANDICAP, _WORST_HANDICAP_IF_USEFUL = 12, 6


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
            return math.log(standings.ratios[trial.number] + 1e-9) - self._power * math.log(growth)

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
        return min(2 * math.exp(min(self.gaps[candidate] / self._power, 10)), worst)

    def is_contender(self, candidate: Candidate, within: float) -> bool:
        return candidate in self.useful or self.gaps[candidate] < within

    def ranked(self) -> list[Candidate]:
        return sorted(self.latest, key=lambda c: (c not in self.useful, self.gaps[c]))
