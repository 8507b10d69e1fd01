"""Apart from the other errors, because it needs scikit-learn."""

from sklearn import exceptions

from upcurve.errors import NoModelError


class NotFittedError(NoModelError, exceptions.NotFittedError):
    pass
