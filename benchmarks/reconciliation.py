"""Time reconciliation beside twiga and hierarchicalforecast, and on other shapes.

    python benchmarks/reconciliation.py [peers | shapes | million]

``peers`` needs the environment of ``requirements-reconciliation.txt``. Every time includes `fit`,
and starts from a hierarchy that has not been used yet.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import header, in_own_process, peak_gb, row, run_parts, seconds

from skforecast_hier import Hierarchy, ReconcilerTransformer, align, reconcile

M5_LEVELS = {
    "total": [],
    **{name: [name] for name in ("state", "store", "cat", "dept", "item")},
    **{f"{a}_{b}": [a, b] for a in ("state", "store") for b in ("cat", "dept")},
    "item_state": ["item", "state"],
}
METHOD_TITLES = {
    "ols": "Least squares",
    "wls_struct": "Structural weights",
    "wls_var": "Variance weights",
    "mint_shrink": "Shrunk MinT",
    "erm": "Empirical risk",
}


def method_title(method, nonnegative=False):
    return METHOD_TITLES[method] + ", non-negative" * nonnegative


def m5_tags(n_items=3049, n_stores=10):
    item, store = np.divmod(np.arange(n_items * n_stores), n_stores)
    dept = item * 7 // n_items
    codes = {"item": item, "store": store, "dept": dept, "cat": dept // 3, "state": store % 3}
    tags = pd.DataFrame({name: name + pd.Series(v).astype(str) for name, v in codes.items()})
    return tags.assign(unique_id=tags["item"] + "_" + tags["store"])


def tree_tags(depth, children=2):
    series = np.arange(children**depth)
    tags = pd.DataFrame({f"l{k}": series // children**k for k in range(1, depth)})
    return tags.assign(unique_id=series), [[], *([name] for name in tags)]


def demand(hierarchy, n_past, n_ahead):
    """Noisy base forecasts of sparse demand, and their residuals, which share a weekly shock."""
    rng = np.random.default_rng(0)
    rate = rng.lognormal(-1, 1.5, hierarchy.n_series)
    mean = hierarchy.sum_up(rate[None])
    base = mean * rng.lognormal(0, 0.15, (n_ahead, hierarchy.n_nodes))
    residuals = np.empty((n_past, hierarchy.n_nodes))
    for period in residuals:
        sales = hierarchy.sum_up(rng.poisson(rate * rng.lognormal(0, 0.1))[None])
        period[:] = sales - mean * rng.lognormal(0, 0.15, hierarchy.n_nodes)
    return base, residuals


def hard_demand(hierarchy, n_past, n_ahead):
    """Many bounds bind: a tenth of the series have died, errors are 25%, and aggregates 10% low."""
    rng = np.random.default_rng(0)
    rate = rng.lognormal(-1, 1.5, hierarchy.n_series)
    is_alive = rng.random(hierarchy.n_series) > 0.1
    rates = np.vstack([np.tile(rate, (n_past, 1)), np.tile(rate * is_alive, (n_ahead, 1))])
    mean = hierarchy.sum_up(rates) * np.where(hierarchy.is_series, 1, 0.9)
    base = mean * rng.lognormal(0, 0.25, (n_past + n_ahead, hierarchy.n_nodes))
    sales = hierarchy.sum_up(rng.poisson(rate * rng.lognormal(0, 0.1, (n_past, 1))))
    return base[n_past:], sales - base[:n_past]


def on_arrays(hierarchy, base, residuals=None, **options):
    model = ReconcilerTransformer(replace(hierarchy), **options)  # a copy without its caches
    return model.fit(base, residuals=residuals).transform(base)


def long(values, keys, name, start):
    dates = pd.date_range(start, periods=len(values), freq="W")
    frame = keys.loc[keys.index.repeat(len(dates))].reset_index(drop=True)
    return frame.assign(ds=np.tile(dates, len(keys)), **{name: values.T.ravel()})


def peers():
    from hierarchicalforecast.methods import MinTraceSparse
    from scipy import sparse
    from twiga import hierarchy as twiga

    tags = m5_tags()
    hierarchy = Hierarchy.from_frame(tags, M5_LEVELS)
    base, residuals = demand(hierarchy, 24, 6)
    nodes, S = hierarchy.nodes, sparse.csr_matrix(hierarchy.summing_matrix)
    levels = M5_LEVELS | {"bottom": ["unique_id"]}
    their_keys = pd.concat(
        part[["level"]].assign(series=twiga.level_key(part, levels[name]))
        for name, part in nodes.groupby("level", sort=False)
    )
    ours, theirs, our_hard, their_hard = (
        (long(ahead, keys, "forecast", "2024-07"), long(past, keys, "residual", "2024"))
        for ahead, past in ((base, residuals), hard_demand(hierarchy, 24, 6))
        for keys in (nodes[["unique_id"]], their_keys)
    )
    names = {"id_column": "unique_id", "date_column": "ds"}
    history = long(residuals[:, -len(tags) :], tags, "y", "2024")
    bottom = long(base[:, -len(tags) :], nodes.tail(len(tags))[tags.columns], "forecast", "2024-07")
    reference = theirs[0][theirs[0].level == "store_dept"]
    read = ours[0][theirs[0].level.isin(["store_dept", "bottom"])]

    def our_mint(ours=ours, **options):
        built = Hierarchy.from_frame(tags, M5_LEVELS)
        return reconcile(ours[0], built, method="mint_shrink", residuals=ours[1], **options)

    def their_mint(theirs=theirs):
        return twiga.reconcile(
            theirs[0], tags, levels, method="mint_shrink", residuals=theirs[1], **names
        )

    def their_wls(**options):
        return MinTraceSparse("wls_struct", **options).fit_predict(S=S, y_hat=base.T)["mean"].T

    races = {
        "Shrunk MinT on long frames": (our_mint, "twiga", their_mint),
        "Structural weights on arrays": (
            lambda: on_arrays(hierarchy, base),
            "hierarchicalforecast",
            their_wls,
        ),
        "Non-negative structural weights on arrays": (
            lambda: on_arrays(hierarchy, base, nonnegative=True),
            "hierarchicalforecast",
            lambda: their_wls(nonnegative=True),
        ),
        "Non-negative shrunk MinT on long frames": (
            lambda: our_mint(nonnegative=True),
            "twiga, unconstrained",
            their_mint,
        ),
        "The same, where many bounds bind": (
            lambda: our_mint(our_hard, nonnegative=True),
            "twiga, unconstrained",
            lambda: their_mint(their_hard),
        ),
        "Adding 24 periods up to every node": (
            lambda: replace(hierarchy).aggregate(history),
            "twiga",
            lambda: twiga.aggregate_levels(history, levels, ["y"], **names),
        ),
        "Aligning to store and department": (
            lambda: align(read, replace(hierarchy), level=["store", "dept"]),
            "twiga",
            lambda: twiga.align_to_level(bottom, reference, ["store", "dept"], **names),
        ),
    }
    header("Work", "Our seconds", "Peer", "Its seconds", "Speed-up")
    for work, (our_work, peer, their_work) in races.items():
        our_time, their_time = seconds(our_work), seconds(their_work)
        row(work, our_time, peer, their_time, their_time / our_time)
    gap = on_arrays(hierarchy, base) - their_wls()
    print(f"\nWith structural weights, the two answers differ by at most {np.abs(gap).max():.2g}.")
    print(f"Without the constraint, {(their_wls() < 0).mean():.1%} of the forecasts are negative.")


def shapes():
    region, purpose = np.divmod(np.arange(304), 4)
    zone = region * 27 // 76
    tourism = pd.DataFrame({"region": region, "zone": zone, "state": zone // 4, "purpose": purpose})
    places = [[], ["state"], ["zone"], ["region"]]
    cases = {
        "Tourism": (
            tourism.assign(unique_id=tourism.index),
            [*places, *([*p, "purpose"] for p in places[:3])],
            96,
            12,
        ),
        "Binary tree, 15 deep": (*tree_tags(15), 24, 6),
        "M5": (m5_tags(), M5_LEVELS, 24, 6),
        "M5, daily residuals": (m5_tags(), M5_LEVELS, 1900, 28),
    }
    variants = [
        (method, exact) for method in ("wls_struct", "mint_shrink") for exact in (False, True)
    ]
    header(
        "Shape",
        "Nodes",
        "Periods of residuals",
        "Periods ahead",
        *(method_title(*variant) for variant in variants),
    )
    for name, (tags, levels, n_past, n_ahead) in cases.items():
        hierarchy = Hierarchy.from_frame(tags, levels)
        base, residuals = demand(hierarchy, n_past, n_ahead)
        times = []
        for method, exact in variants:
            arguments = (hierarchy, base, residuals if method == "mint_shrink" else None)
            options = {"method": method, "nonnegative": exact}
            times.append(seconds(lambda a=arguments, o=options: on_arrays(*a, **o), budget=2))
        row(name, f"{hierarchy.n_nodes:,}", n_past, n_ahead, *times)


def at_size(n_items, n_stores):
    hierarchy = Hierarchy.from_frame(m5_tags(n_items, n_stores), M5_LEVELS)
    arguments = (hierarchy, *demand(hierarchy, 24, 6))
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from what is held
    inputs = peak_gb()
    free = seconds(lambda: on_arrays(*arguments, method="mint_shrink"))
    memory = peak_gb() - inputs
    exact = seconds(lambda: on_arrays(*arguments, method="mint_shrink", nonnegative=True))
    return f"{hierarchy.n_nodes:,}", free, memory, exact


def million():
    header("Nodes", "Seconds", "Memory beyond the inputs, GB", "Seconds if non-negative")
    for shape in [(3049, 10), (20_000, 50)]:
        row(*in_own_process(at_size, *shape))


if __name__ == "__main__":
    run_parts(peers, shapes, million)
