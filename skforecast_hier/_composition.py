"""Parameters of the estimators that another one holds."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import clone


class DefaultEstimatorMixin:
    """Makes ``estimator__parameter`` tunable while ``estimator=None`` stands for a default."""

    estimator: Any

    def _default_estimator(self) -> Any:
        """Give what ``estimator=None`` stands for."""
        raise NotImplementedError

    def _new_estimator(self) -> Any:
        """Give an unfitted copy of `estimator`, or the default."""
        return self._default_estimator() if self.estimator is None else clone(self.estimator)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of the default estimator put it in the place of None.

        Parameters
        ----------
        **params
            The values to set, by the names of their parameters.
        """
        is_reached = any(key.startswith("estimator__") for key in params)
        if is_reached and params.get("estimator", self.estimator) is None:
            params["estimator"] = self._default_estimator()
        return super().set_params(**params)  # type: ignore[misc]


class NamedModelsMixin:
    """Makes the pairs in ``models`` tunable by name, as those of ``VotingRegressor`` are.

    ``name=other`` replaces a model, ``name="drop"`` leaves it out, and ``name__parameter`` reaches
    into it.
    """

    models: Sequence[tuple[str, Any]] | None

    def _default_models(self) -> list[tuple[str, Any]]:
        """Give what ``models=None`` stands for."""
        raise NotImplementedError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters: if `deep`, those of nested estimators and named models too.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the parameters of the estimators inside this one.
        """
        params = super().get_params(deep)  # type: ignore[misc]
        for name, model in self.models if deep and _are_pairs(self.models) else []:  # type: ignore[union-attr]
            nested = model.get_params() if hasattr(model, "get_params") else {}
            params |= {name: model} | {f"{name}__{key}": value for key, value in nested.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, which may be a model's name or begin with one."""
        self.models = params.pop("models", self.models)
        models = self._default_models() if self.models is None else self.models
        if _are_pairs(models) and {key.partition("__")[0] for key in params} & set(dict(models)):
            self.models = [(name, params.pop(name, model)) for name, model in models]
        return super().set_params(**params)  # type: ignore[misc]

    def _check_model_names(self) -> None:
        if self.models is not None and not _are_pairs(self.models):
            raise TypeError(
                "models must be a list of (name, model) pairs, such as "
                f"[*default_models(), ('mine', FunctionModel(func))]. Got {self.models!r}."
            )
        names = [name for name, _ in self.models or []]
        for name in names:
            if not name or "__" in name or names.count(name) > 1 or name in self.get_params(False):
                raise ValueError(
                    f"The model name {name!r} cannot be used. Give each model a name of its own, "
                    "without '__', that is not a parameter of the forecaster."
                )


def _are_pairs(models: Any) -> bool:
    return isinstance(models, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in models
    )


def nested_params(estimator: Any, *names: str) -> dict[str, Any]:
    """Find the parameters with these names, in the estimator or in any that it holds."""
    return {k: v for k, v in estimator.get_params().items() if k.rpartition("__")[2] in names}
