"""Facts about LightGBM that its users must allow for."""

from collections.abc import Mapping
from typing import Any

import lightgbm
import numpy as np

from skforecast_hier._typing import Floats

#: The other names of the parameters that `DemandRegressor` sets. Given two names for one parameter,
#: LightGBM silently keeps one of them.
ALIASES = {
    "n_estimators": "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds "
    "nrounds num_boost_round max_iter",
    "learning_rate": "shrinkage_rate eta",
    "num_leaves": "num_leaf max_leaves max_leaf max_leaf_nodes",
    "min_child_samples": "min_data_in_leaf min_data_per_leaf min_data min_samples_leaf",
    "colsample_bytree": "feature_fraction sub_feature",
    "reg_alpha": "lambda_l1 l1_regularization",
    "reg_lambda": "lambda_l2 lambda l2_regularization",
    "min_split_gain": "min_gain_to_split",
    "objective": "objective_type app application loss",
    "metric": "metrics metric_types",
    "max_bin": "max_bins",
    "bin_construct_sample_cnt": "subsample_for_bin",
    "seed": "random_seed random_state",
    "verbosity": "verbose",
    "num_threads": "num_thread nthread nthreads n_jobs",
}
_NAMES = {alias: name for name, aliases in ALIASES.items() for alias in aliases.split()}
#: A column with at most this many values is a flag or a code, whose every value may matter. In one
#: with more, a rare value shares its neighbour's bin without harm.
_FEW_VALUES = 8
#: This many rows rule most columns out, which spares counting all of their values.
_PROBED_ROWS = 2000
#: The metrics for which more is better. LightGBM's own callback takes r2 for a loss.
_RISING = ("r2", "auc", "ndcg", "map@", "average_precision")


class Stopper:
    """A callback that stops when the first metric has not improved for `patience` rounds."""

    def __init__(self, patience: int) -> None:
        self.patience, self.best = patience, 0
        self.curve: list[float] = []

    def __call__(self, env: Any) -> None:
        """Record a round's metric."""
        _, name, value, rises, *_ = env.evaluation_result_list[0]
        self.curve.append(value)
        if (value - self.curve[self.best]) * (1 if rises or name.startswith(_RISING) else -1) > 0:
            self.best = env.iteration
        if env.iteration in (self.best + self.patience, env.end_iteration - 1):
            raise lightgbm.callback.EarlyStopException(self.best, env.evaluation_result_list)


def without_aliases(params: Mapping[str, Any]) -> dict[str, Any]:
    """Spell each parameter by the name that `DemandRegressor` uses."""
    renamed = {_NAMES.get(key, key): value for key, value in params.items()}
    if len(renamed) < len(params):
        raise ValueError(f"lightgbm_params has two names for one parameter. Drop one: {params}.")
    return renamed


def misses_rare_values(dataset: lightgbm.Dataset, values: Floats, leaf_rows: int) -> bool:
    """Whether the bins, which come from a sample, lack a flag or a code that could fill a leaf."""
    for number, column in enumerate(values.T):
        if len(np.unique(column[:: 1 + len(values) // _PROBED_ROWS])) <= _FEW_VALUES:
            distinct, counts = np.unique(column, return_counts=True)
            if len(counts) > _FEW_VALUES:  # mostly one value, as a discount is mostly 0
                distinct, counts = (
                    np.arange(2),
                    np.array([counts.max(), len(values) - counts.max()]),
                )
            needed = np.count_nonzero(counts >= leaf_rows)
            n_bins = dataset.feature_num_bin(number) - (0 not in distinct)  # 0 always has a bin
            if needed > max(n_bins, 1):
                return True
    return False
