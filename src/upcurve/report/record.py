"""What a run folder says about a model, taken at the same moment as the model itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from upcurve.data.raw import Raw
from upcurve.engine.events import Blended, Event
from upcurve.engine.folder import decode_journal, held_out_path
from upcurve.errors import InputError
from upcurve.model.manifest import JOURNAL, Blend
from upcurve.model.parts import Parts, read_parts, read_within


@dataclass(frozen=True)
class Record:
    """Files are kept as they were read, so a model that is never shown pays for no decoding."""

    folder: Path
    journal: bytes
    #: Each member's file of held-out scores.
    held_out: Mapping[int, bytes]
    #: The training data, where it is no longer at the path in the journal.
    data: Raw | None = None

    def events(self, blend: Blend) -> list[Event]:
        """The journal, up to the moment when `blend` was replaced."""
        events = decode_journal(self.journal, self.folder)
        is_published = False
        for index, event in enumerate(events):
            if isinstance(event, Blended) and event.blend:
                if is_published and event.blend != blend:
                    return events[:index]
                is_published = event.blend == blend
        if not is_published:
            raise InputError(f"The journal in {str(self.folder)!r} is not that of its model.")
        return events


def read_run(path: Path) -> tuple[Parts, Record | None]:
    """An exported model has no record, nor has a folder that was stripped to its model."""
    parts = read_parts(path)
    while path.is_dir():
        try:
            files = {trial: str(held_out_path(Path(), trial)) for trial in parts.members}
            held_out = {trial: read_within(path, name) for trial, name in files.items()}
            return parts, Record(path.absolute(), read_within(path, JOURNAL), held_out)
        except OSError:
            before, parts = parts, read_parts(path)
            if parts.manifest == before.manifest:
                break
    return parts, None
