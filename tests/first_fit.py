"""Estimators for tests that need a fitted model, and not a good one."""

import upcurve


class FirstModel:
    """Ends each fit at its first model, however long a busy machine takes to make that."""

    def start(self, X, y=None):
        run = super().start(X, y)
        run.wait_for_update()
        run.stop()
        return run


class Classifier(FirstModel, upcurve.Classifier):
    pass


class Regressor(FirstModel, upcurve.Regressor):
    pass
