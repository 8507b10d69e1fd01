"""What the journal adds up to."""

from collections import Counter
from collections.abc import Iterable

from upcurve.engine.events import (
    Blended,
    Ended,
    Event,
    Failed,
    Noted,
    Read,
    Settings,
    Started,
    Trial,
)
from upcurve.learners.specs import ConvNet
from upcurve.model.candidate import Candidate
from upcurve.model.manifest import Blend


class History:
    settings: Settings
    data: Read

    def __init__(self, events: Iterable[Event] = ()) -> None:
        #: The trials whose files are kept.
        self.living: dict[int, Trial] = {}
        #: Core-seconds given to each candidate that was ever tried.
        self.spent: dict[Candidate, float] = {}
        #: Every trial of a network from scratch, dropped or not.
        self.networks: list[Trial] = []
        #: Core-seconds that the last sitting gave to the architecture search.
        self.searched = 0.0
        self.failed: dict[Candidate, str] = {}
        self.blend: Blend | None = None
        self.standings = Blended(None, {})
        self.notes: Counter[str] = Counter()
        self.trials = 0
        #: Seconds of the last sitting that are on record.
        self.elapsed = 0.0
        self.last_number = 0
        #: The living trials that no blend has considered yet.
        self.fresh: set[int] = set()
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        match event:
            case Started():
                self.settings, self.elapsed, self.searched = event.settings, 0, 0
                # What failed may have lacked memory or disk, so a new sitting tries it again.
                self.spent = {candidate: work for candidate, work in self.spent.items() if work}
                self.failed.clear()
            case Read():
                self.data = event
            case Trial():
                self.living[event.number] = event
                self.fresh.add(event.number)
                self.spent[event.candidate] = self.spent.get(event.candidate, 0) + event.work
                self.trials += 1
                self.searched += event.work if event.moves else 0
                self.networks += [event] if isinstance(event.candidate.learner, ConvNet) else []
                self.last_number = max(self.last_number, event.number)
            case Failed():
                self.failed[event.candidate] = event.cause
                self.searched += event.searched
                self.spent.setdefault(event.candidate, 0)
            case Blended():
                self.blend, self.standings = event.blend or self.blend, event
                self.elapsed = event.at
                self.fresh -= {*event.ratios, *event.dropped}
                for number in event.dropped:
                    del self.living[number]
            case Ended():
                self.elapsed = event.at
            case Noted():
                self.notes[event.text] += 1

    def latest(self) -> dict[Candidate, Trial]:
        """The newest living trial of each candidate."""
        return {trial.candidate: trial for trial in self.living.values()}

    def behind(self, trial: Trial) -> float:
        """Core-seconds that went into its candidate, and into the ancestors of a network."""
        return max(self.spent[trial.candidate], trial.training)

    def members(self) -> list[Trial]:
        weights = self.blend.weights if self.blend else {}
        return [self.living[number] for number in sorted(weights, key=lambda n: -weights[n])]
