"""The sample of training rows against the chances that it states."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from skforecast_hier.models._training import training_examples
from tests.helpers import seeds
from tests.models.histories import history_of, random_history


def test_cells_are_drawn_by_their_chance_and_the_weights_undo_the_size():
    sizes = np.repeat([1.0, 100.0], 50)
    examples, weights = training_examples(
        history_of(np.tile(sizes[:, None], 208)), [1], 5000, False
    )
    is_large, is_recent = examples.series >= 50, examples.period >= 104
    assert_allclose(is_large.sum() / (~is_large).sum(), 10, rtol=0.02)
    assert_allclose(is_recent.sum() / (~is_recent).sum(), 2, rtol=0.05)
    assert_allclose(weights[is_large].sum(), weights[~is_large].sum(), rtol=0.02)


@given(seeds)
def test_every_example_is_observed_and_follows_a_sale(seed):
    history = random_history(np.random.default_rng(seed))
    examples, _ = training_examples(history, [1, 2, 3, 4], None, False)
    assert set(examples.period - examples.origin) == {1, 2, 3, 4}
    for series, period, origin in zip(
        examples.series, examples.period, examples.origin, strict=True
    ):
        assert not np.isnan(history.sales[series, period])
        assert np.nansum(history.sales[series, : origin + 1]) > 0
        assert history.outage[series, origin] or not history.outage[series, period]
