"""Connect a fit to scikit-learn's callbacks, and hide its inner fits from MLflow's autologging."""

import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from sklearn.callback import CallbackSupportMixin, with_callbacks

from .threads import enter_in_first_thread

_autologging_lock = threading.Lock()


def suspend_autologging() -> AbstractContextManager:
    """Return a context in which MLflow, if it is imported, starts no run for each fit of a scikit-learn estimator."""
    if module := sys.modules.get("mlflow.utils.autologging_utils"):
        return enter_in_first_thread(_autologging_lock, module.disable_autologging)
    return nullcontext()


class FitHooksMixin(CallbackSupportMixin):
    """Gives an estimator ``set_callbacks``. Each fit is one task of scikit-learn's callback protocol."""

    @with_callbacks
    def _run_fit_task(self, run_fit: Callable[[], object]) -> None:
        """Call `run_fit` between the callbacks' hooks. They get no X and y, since those may be source rows."""
        context = self._init_callback_context()
        context.call_on_fit_task_begin(estimator=self)
        with suspend_autologging():
            run_fit()
        context.call_on_fit_task_end(estimator=self)
