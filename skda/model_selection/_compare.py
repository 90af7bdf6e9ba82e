"""Cross-validate several estimators and four baselines on the labelled target rows."""

import html
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.parallel import delayed

from .._compose.transfer import compute_held_out_residuals, fit_source_stage, to_named_estimators
from .._data.cv_groups import drop_source_duplicates, find_cv_groups
from .._data.domains import Sample
from .._data.encoding import OneHotTableEncoder
from .._data.validation import check_arguments, check_groups, check_labels, find_labelled_rows
from .._utils.arrays import Array, Table
from .._utils.jobs import run_jobs
from .._utils.parameters import draw_seed, make_rng
from .._utils.public import register_public
from ..gaussian_process._neural_kernel import NeuralKernelRegressor
from ..reweighting._pooled import PooledRegressor

COLUMN_NAMES = ["name", "error", "standard_error", "fit_time"]


@register_public("skda.model_selection")
class Comparison(dict):
    """The result of `compare`: a dict of columns, sorted by increasing error, that prints as a table.

    Its keys are ``name``, ``error`` (mean squared), ``standard_error`` and ``fit_time`` (seconds per fit).
    ``pandas.DataFrame(comparison)`` converts it to a DataFrame.
    """

    def __repr__(self) -> str:
        width = max(map(len, self["name"])) + 2
        lines = [f"{'name':{width}}{'error':>12}{'standard_error':>16}{'fit_time':>10}"]
        lines += [
            f"{name:{width}}{error:12.4g}{standard_error:16.2g}{fit_time:10.2f}"
            for name, error, standard_error, fit_time in zip(*(self[key] for key in COLUMN_NAMES))
        ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def _make_target_splits(
    target: Sample, y_target: Any, cv: Any, groups: Any, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Return the (train, test) indices into the labelled rows `target`, for each fold of `cv`.

    `groups` has one entry per row of `y_target`, labelled or not. An integer `cv` gives a shuffled GroupKFold, which
    keeps `groups` and detected replicates together. A splitter receives `groups` only.
    """
    if groups is not None and len(target):
        labels = check_labels(y_target, "y_target", len(y_target), allow_missing=True)
        groups = check_groups(groups, "groups", len(labels))[find_labelled_rows(labels)]
    cv_groups = find_cv_groups(target.X, target.y, groups)
    if (n_groups := len(set(cv_groups))) < 2:
        raise ValueError(
            f"compare requires at least two labels in y_target, in different groups; got {len(target)} label(s) in "
            f"{n_groups} group(s). Add labels, or use skda.metrics, which needs none."
        )
    if isinstance(cv, Integral):
        splitter = GroupKFold(min(int(cv), n_groups), shuffle=True, random_state=draw_seed(rng))
        return list(splitter.split(target.y, groups=cv_groups))
    return list(check_cv(cv).split(target.X, target.y, groups))


def compare(
    estimators: Sequence[Any] | Mapping[str, Any],
    X: Table,
    y: Any,
    sample_weight: Any = None,
    *,
    X_target: Table,
    y_target: Any,
    source_domain: Any = None,
    baseline: Any = None,
    cv: Any = 5,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate estimators and four baselines on the labelled target rows.

    The baselines are the target labels' mean, and ``baseline`` fitted on the source only, on the target only
    and on both. Every fit receives all source rows and all unlabelled target rows. An estimator that has
    ``adapt`` fits the source once.

    Parameters
    ----------
    estimators : list or dict of regressors
        Transfer estimators, or Pipelines around them; a dict names them. A plain regressor is fitted on the
        pooled rows. The error of an estimator that was tuned on these labels is optimistically biased.
    X, y, sample_weight, X_target, y_target, source_domain : array-like
        As in every estimator's ``fit``.
    baseline : regressor, default=None
        None is `~skda.NeuralKernelRegressor`, after encoding any categories and missing values.
    cv : int or splitter, default=5
        The number of shuffled folds of the labelled target rows, or a splitter of them.
    groups : array-like of shape (n_target,), default=None
        Target rows of one group, such as replicates of a sample, are held out together. None detects replicates.
    n_jobs : int, default=None
        The number of parallel fits.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and estimators that have no seed.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Comparison
        The mean squared error, its standard error and the fit time of each estimator and baseline.

    Examples
    --------
    >>> from skda import DINORegressor
    >>> from skda.datasets import make_shift
    >>> from skda.model_selection import compare
    >>> X, y, X_target, y_target = make_shift(100, 20)
    >>> sorted(compare([DINORegressor()], X, y, X_target=X_target, y_target=y_target, cv=2)["name"])
    ['DINORegressor', 'constant', 'pooled', 'source only', 'target only']
    """
    domains = drop_source_duplicates(check_arguments(X, y, sample_weight, X_target, y_target, source_domain))
    rng = make_rng(random_state)
    splits, seed = _make_target_splits(domains.target, y_target, cv, groups, rng), draw_seed(rng)
    if baseline is None:
        pooled = domains.pool_labelled()
        encoder = OneHotTableEncoder.fit(pooled.X, pooled.weight)
        baseline = make_pipeline(FunctionTransformer(encoder), NeuralKernelRegressor())
    models = {
        "constant": PooledRegressor(DummyRegressor(), 1),
        "source only": PooledRegressor(baseline, 0),
        "target only": PooledRegressor(baseline, 1),
        "pooled": PooledRegressor(baseline),
    }
    user_models = to_named_estimators(estimators)
    if reserved_names := user_models.keys() & models.keys():
        raise ValueError(
            f"estimators uses the names {sorted(reserved_names)}, which are reserved for the baselines. Rename them."
        )
    models |= user_models
    source_stages = run_jobs([delayed(fit_source_stage)(model, domains, seed) for model in models.values()], n_jobs)
    test_indices = np.concatenate([test for _, test in splits])
    # The source-only model is identical in every fold, so it is fitted once and tested on all folds.
    splits_by_model = {name: [(splits[0][0], test_indices)] if name == "source only" else splits for name in models}
    jobs = [
        delayed(compute_held_out_residuals)(source_stage, domains, *split, seed)
        for name, source_stage in zip(models, source_stages)
        for split in splits_by_model[name]
    ]
    results = iter(run_jobs(jobs, n_jobs, verbose))
    test_counts = np.bincount(test_indices)  # a row that several splits hold out counts as one observation
    records = []
    for name in models:
        residuals, fit_seconds = zip(*(next(results) for _ in splits_by_model[name]))
        squared_errors = (np.concatenate(residuals) ** 2).mean(axis=1)
        row_errors = np.bincount(test_indices, squared_errors)[test_counts > 0] / test_counts[test_counts > 0]
        standard_error = row_errors.std() / np.sqrt(max(len(row_errors) - 1, 1))
        records.append((name, row_errors.mean(), standard_error, np.mean(fit_seconds)))
    names, *numeric_columns = zip(*sorted(records, key=lambda record: record[1]))
    return Comparison(zip(COLUMN_NAMES, [list(names), *map(np.array, numeric_columns)]))
