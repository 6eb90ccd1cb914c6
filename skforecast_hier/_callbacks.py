"""Progress reports, through scikit-learn's callbacks in the versions that have them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if not TYPE_CHECKING and find_spec("sklearn.callback"):
    from sklearn.callback import CallbackSupportMixin, with_callbacks
else:

    class CallbackSupportMixin:
        """Before scikit-learn 1.9, there is no ``set_callbacks``."""

    def with_callbacks(method: Any) -> Any:
        """Leave the method as it is."""
        return method


__all__ = ["CallbackSupportMixin", "reporting", "with_callbacks"]


@contextmanager
def reporting(estimator: Any, n_tasks: int) -> Iterator[Callable[[], None]]:
    """Report a ``fit`` decorated `with_callbacks`; gives a function to call after each task."""
    if not hasattr(estimator, "set_callbacks"):
        yield lambda: None
        return
    context = estimator._init_callback_context(max_subtasks=n_tasks)
    context.call_on_fit_task_begin(estimator=estimator)

    def advance() -> None:
        task = context.subcontext()
        task.call_on_fit_task_begin(estimator=estimator)
        task.call_on_fit_task_end(estimator=estimator)

    yield advance
    context.call_on_fit_task_end(estimator=estimator)
