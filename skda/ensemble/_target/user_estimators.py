"""Fit the user's ``candidates``, and cross-validate them on the target's labels."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold
from sklearn.utils.parallel import delayed

from ..._compose.transfer import compute_held_out_residuals, fit_clone_on_domains
from ..._data.domains import Domains, Sample
from ..._data.tables import take_rows
from ..._utils.arrays import Array
from ..._utils.jobs import run_jobs
from .._arguments import TargetData
from .._calibration.transform import TargetTransform
from .labelled_data import LabelledTargetData

N_FOLDS = 5


class UserCandidate(NamedTuple):
    """One of the user's estimators, fitted."""

    name: str
    estimator: Any
    held_out: dict[int, Array]  # its out-of-fold predictions, by row index in X_target


def fit_user_candidates(
    estimators: dict[str, Any],
    domains: Domains,
    target: TargetData,
    transform: TargetTransform,
    labelled: LabelledTargetData,
    seed: int,
    n_jobs: int | None,
    verbose: bool,
) -> list[UserCandidate]:
    """Fit `estimators` on the source of `domains` and on `target` under `transform`; none for under 3 label groups."""
    if labelled.n_groups < 3:
        return []
    if len(incomplete := labelled.row_indices[np.isnan(labelled.y).any(axis=1)]):
        raise ValueError(
            f"y_target[{incomplete.min()}] is NaN in only some outputs, which candidates do not support. Set the whole "
            "row to NaN, or set candidates=None."
        )
    X_source = TargetTransform.from_source(transform.source).transform_table(domains.source.X)
    sample = Sample.from_arrays(labelled.cache[transform.table], labelled.y, labelled.sample_weight)
    unlabelled = np.setdiff1d(np.arange(target.X.shape[0]), target.labelled_indices)
    domains = replace(
        domains,
        source=replace(domains.source, X=X_source).drop_zero_weight_rows(),
        target=sample,
        unlabelled=transform.transform_table(take_rows(target.X, unlabelled)) if len(unlabelled) else sample[:0].X,
    )
    # Groups are in canonical order, so assigning them to folds in rotation stratifies the folds.
    fold_groups = np.unique(labelled.groups, return_inverse=True)[1] % N_FOLDS
    splits = list(GroupKFold(min(N_FOLDS, labelled.n_groups)).split(labelled.y, groups=fold_groups))
    jobs = []
    for estimator in estimators.values():
        jobs.append(delayed(fit_clone_on_domains)(estimator, domains, np.random.default_rng(seed)))
        jobs += [delayed(compute_held_out_residuals)(estimator, domains, *split, seed) for split in splits]
    results, candidates = iter(run_jobs(jobs, n_jobs, verbose)), []
    for name in estimators:
        fitted, oof_predictions = next(results), labelled.y.copy()
        for _, test in splits:
            oof_predictions[test] -= next(results)[0]
        candidates.append(UserCandidate(name, fitted, dict(zip(labelled.row_indices, oof_predictions))))
    return candidates
