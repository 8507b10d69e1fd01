"""A worker's small tasks: reading the data, and getting encoders."""

from functools import lru_cache

from upcurve.context import Context
from upcurve.data.dataset import Dataset
from upcurve.engine.events import Read
from upcurve.engine.folder import dataset_folder
from upcurve.engine.tasks import Convert, Download, ReadData, Workspace
from upcurve.errors import InputError
from upcurve.pretrained import store


def read(task: ReadData, workspace: Workspace, context: Context) -> Read:
    from upcurve.data.prepare import prepare
    from upcurve.data.sources import open_data

    try:
        raw = open_data(workspace.run / task.path, "train")
        prepared = prepare(raw, task.reading, context.cores.count)
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        raise InputError(f"The data holds values that cannot be read: {error}") from error
    dataset = prepared.dataset
    dataset.save(dataset_folder(workspace.run, prepared.fingerprint))
    return Read(dataset.schema, dataset.profile, prepared.fingerprint, tuple(prepared.notes))


@lru_cache(maxsize=1)
def dataset_named(fingerprint: str, workspace: Workspace) -> Dataset:
    return Dataset.load(dataset_folder(workspace.run, fingerprint))


def download(task: Download, workspace: Workspace, context: Context) -> None:
    store.download(task.encoder, workspace.encoders)


def convert(task: Convert, workspace: Workspace, context: Context) -> None:
    from upcurve.pretrained import convert

    convert.convert(task.encoder, workspace.encoders)
