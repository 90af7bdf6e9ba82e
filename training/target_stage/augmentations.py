"""Random changes to a cached task. Each is a family of situations that the target stage must handle.

To teach it a new one, add a function to AUGMENTATIONS and retrain.
"""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from ..families.functions import draw_log_uniform, sample_function
from .cached_task import CachedTask

type Augmentation = Callable[[CachedTask, np.random.Generator], CachedTask]

SECONDS_PER_DAY = 86400


def _standardize(values: np.ndarray) -> np.ndarray:
    """Return the columns of `values` with mean 0 and a standard deviation of 1, or 0 if they are constant."""
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)


def _draw_size(task: CachedTask, rng: np.random.Generator) -> float:
    """Return a signed effect size, between half the residuals' std and about twice the labels'."""
    noise = min(np.std(task.y - task.prediction), task.y.std()) + 0.01 * task.y.std()
    return rng.choice([-1, 1]) * draw_log_uniform(rng, noise / 2, 1.5 * task.y.std() + 2 * noise)


def _add_effect(task: CachedTask, effect: np.ndarray | float) -> CachedTask:
    """Return `task` with `effect` added to its labels; as a factor of similar size if they are bounded by 0."""
    if task.bounds[0] == 0 and task.y.min() >= 0:
        return task._replace(y=task.y * np.exp(np.arcsinh(effect / (task.y.mean() + task.y.std())).clip(-2, 2)))
    return task._replace(y=task.y + effect)


def _draw_feature(task: CachedTask, rng: np.random.Generator) -> np.ndarray:
    """Return a random standardised feature column, clipped at 5 standard deviations."""
    return _standardize(task.rows.features[:, rng.integers(task.rows.features.shape[1])]).clip(-5, 5)


def _draw_clusters(task: CachedTask, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a code below `count` per row. The clusters have unequal sizes, and may be similar in one feature."""
    position = rng.normal(size=len(task.y)) + rng.choice([0, 1, 5]) * _draw_feature(task, rng)
    return np.searchsorted(np.cumsum(rng.dirichlet(np.full(count, 6)))[:-1], position.argsort().argsort() / len(task.y))


def _append_column(task: CachedTask, values: np.ndarray) -> CachedTask:
    """Return `task` with the standardised `values` as a column that only varies in the target."""
    features = np.column_stack([task.rows.features, _standardize(values)])
    return task.replace_rows(features=features)._replace(summary=task.summary.append_column())


def replace_source_model(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Make the source a user's estimator: one learner, with no trees or column relevance to read."""
    deviation = task.rows.learner_deviations[:, rng.integers(3)]
    summary = task.summary._replace(relevance=(task.summary.column_stds > 0) * 1.0)
    noise_std = np.hypot(task.rows.noise_std, 0.7 * np.median(abs(deviation)))
    fields = {"predictions": task.rows.predictions + deviation[:, None], "noise_std": noise_std}
    return task.replace_rows(**fields, learner_deviations=None, tree_spread=None, leaves=None)._replace(summary=summary)


def drop_second_calibration(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Keep only the first calibration, as with too few target rows to match their moments."""
    summary = task.summary._replace(has_second_calibration=False)
    return task.replace_rows(predictions=task.rows.predictions[:, [0, 0]])._replace(summary=summary)


def remove_shift(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Make the source's prediction the true mean. The noise is normal and of the source's size, or far smaller."""
    if task.bounds[0] == 0 or task.summary.r2 > 0.999:
        return task
    noise = task.rows.noise_std * rng.normal(size=len(task.y))
    return task._replace(y=task.prediction + noise * (draw_log_uniform(rng, 0.003, 1) if rng.random() < 0.15 else 1))


def apply_exact_line(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Make the labels a linear function of the source's prediction, with almost no noise."""
    y = rng.lognormal(0, 0.6) * task.prediction + rng.normal()
    if task.bounds[0] == 0 or task.prediction.std() < 0.2:
        return task
    noise = draw_log_uniform(rng, 1e-4, 1e-2) * y.std() * rng.normal(size=len(y))
    return task._replace(y=y + noise, bounds=np.array([-np.inf, np.inf]), family="exact line")


def make_source_uninformative(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Replace the source's model by one that was fitted to noise."""
    order, level = rng.permutation(len(task.y)), task.summary.label_range.mean()
    predictions = level + rng.uniform(0.02, 0.2) * _standardize(task.rows.predictions[order])
    fields = {
        name: values[order]
        for name in ("learner_deviations", "tree_spread", "leaves")
        if (values := getattr(task.rows, name)) is not None
    }
    summary = task.summary._replace(r2=0.0, relevance=rng.permutation(task.summary.relevance))
    return task.replace_rows(predictions=predictions, noise_std=np.ones(len(order)), **fields)._replace(summary=summary)


def negate_relation(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Reflect the labels, as with the opposite sign convention."""
    return task if task.bounds[0] == 0 else task._replace(y=rng.choice([0, 2]) * task.y.mean() - task.y)


def add_noise(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Add noise of constant variance, whatever the source's is like. It is non-negative if the labels are."""
    noise = rng.poisson(1, len(task.y)) if task.bounds[0] == 0 else rng.normal(size=len(task.y))
    return task._replace(y=task.y + abs(_draw_size(task, rng)) * noise)


def add_heavy_tail(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Make most non-negative labels far smaller. The others look like outliers, but recur among the test rows."""
    if task.y.min() < 0 or task.summary.label_range[0] > 0.1 * task.summary.label_range[1]:
        return task
    is_large = rng.random(len(task.y)) < rng.uniform(0.06, 0.25)
    large = rng.uniform(0.05, 0.6) * task.summary.label_range[1] * rng.lognormal(0, rng.uniform(0, 0.4), len(task.y))
    return task._replace(y=np.where(is_large, large, task.y * draw_log_uniform(rng, 0.003, 0.5)))


def add_offset(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Add a constant to the labels."""
    return _add_effect(task, 2 * _draw_size(task, rng))


def change_gain(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Multiply the labels, about 0 or about a point near their mean."""
    pivot = 0 if task.bounds[0] == 0 or abs(task.y.mean()) < 4 * task.y.std() else task.y.mean() + rng.normal()
    return task._replace(y=pivot + (task.y - pivot) * rng.lognormal(0, 0.45))


def change_slopes(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Change the slope of one to three columns."""
    size = _draw_size(task, rng)
    count = rng.choice([1, 1, 2, 3])
    return _add_effect(task, size * sum(rng.uniform(0.4, 1) * _draw_feature(task, rng) for _ in range(count)))


def add_function(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Add a random function of a few columns, or of the source's prediction."""
    columns = [_draw_feature(task, rng) for _ in range(3)] if rng.random() < 0.6 else [_standardize(task.prediction)]
    values = np.column_stack(columns).clip(-3, 3)
    effect = np.nan_to_num(sample_function(values, rng, smooth=task.summary.r2 > 0.999)(values))
    return _add_effect(task, 0.7 * _draw_size(task, rng) * effect.clip(-5, 5))


def restrict_labels_to_range(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Label only part of one feature's range. Its slope may have changed, everywhere or only within that part."""
    values = _draw_feature(task, rng)
    distances = abs(values - rng.choice(values))
    is_labellable = distances <= np.quantile(distances, rng.uniform(0.15, 0.6))
    size = _draw_size(task, rng)
    effects = [0, 2 * size * values, 0.25 * size * (values - values[is_labellable].mean()) * is_labellable]
    return _add_effect(task._replace(is_labellable=is_labellable), effects[rng.choice(3, p=[0.5, 0.35, 0.15])])


def hide_category(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Label no row of one value of a binary feature. In half the draws, those rows have their own offset."""
    features = task.rows.features
    is_max, is_min = features == features.max(axis=0), features == features.min(axis=0)
    columns = np.flatnonzero((is_max | is_min).all(axis=0) & (abs(is_max.mean(axis=0) - 0.4) < 0.3))
    if not len(columns):
        return task
    is_hidden = is_max[:, rng.choice(columns)]
    offset, difference = rng.choice([0, 1], 2) * [_draw_size(task, rng), 2 * _draw_size(task, rng)]
    return _add_effect(task._replace(is_labellable=~is_hidden), offset + difference * is_hidden)


def add_rare_indicator(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Add a column that is 1 in few rows. Its effect may be far larger than the labels' spread, or none."""
    indicator = 1.0 * (rng.random(len(task.y)) < rng.uniform(0.04, 0.2))
    size = _draw_size(task, rng) * rng.choice([0, 2, 5, 15])
    return _add_effect(_append_column(task, indicator), size * indicator)


def add_target_only_column(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Add a column that has no effect, a slope, a curve or an interaction. It may have missing values."""
    values = rng.normal(size=len(task.y))
    curve = np.sin(rng.uniform(1, 3) * values + rng.uniform(0, 6))
    effects = [
        0 * values,
        0 * values,
        values,
        values,
        curve,
        curve * _draw_feature(task, rng),
        values * _standardize(task.prediction),
    ]
    is_missing = rng.random(len(values)) < rng.choice([0, 0, 0.25])
    if is_missing.any():
        task = task.replace_rows(has_missing_value=1.0 * is_missing)
    task = _append_column(task, values * ~is_missing)
    return _add_effect(task, _draw_size(task, rng) * effects[rng.integers(len(effects))])


def add_new_categories(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Add categories that the source lacks, with or without effects. One value may be a category that it has."""
    count = int(draw_log_uniform(rng, 2, 40))
    codes = _draw_clusters(task, count, rng)
    is_known = (codes == 0) & (rng.random() < 0.5)
    task = task.replace_rows(new_categories=np.where(is_known, "", codes.astype(str))[:, None])
    return _add_effect(task, (rng.random() < 0.65) * _draw_size(task, rng) * rng.normal(size=count)[codes] * ~is_known)


def add_sites(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Split the target into sites that may differ in offset, gain and one slope."""
    if task.rows.sites is not None:
        return task
    count = int(draw_log_uniform(rng, 2, 20))
    codes = _draw_clusters(task, count, rng)
    basis = np.column_stack([np.ones(len(codes)), _standardize(task.prediction), _draw_feature(task, rng)])
    stds = _draw_size(task, rng) * np.array([1, 0.6, 1]) * (rng.random(3) < [0.8, 0.4, 0.55])
    effects = np.sum(basis * rng.normal(size=(count, 3))[codes] * stds, axis=1)
    return _add_effect(task.replace_rows(sites=codes.astype(str)), effects)


def shift_one_site(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Add an offset to the labels of one site."""
    if task.rows.sites is None:
        return task
    return _add_effect(task, 2 * _draw_size(task, rng) * (task.rows.sites == rng.choice(task.rows.sites)))


def add_groups(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Group the rows into batches, most often with an effect per batch."""
    count = max(len(task.y) // int(rng.integers(2, 9)), 2)
    codes = _draw_clusters(task, count, rng)
    effects = (rng.random() < 0.7) * 0.7 * _draw_size(task, rng) * rng.normal(size=count)[codes]
    return _add_effect(task._replace(groups=codes), effects)


def add_replicates(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Measure each of a subset of the rows several times, with nearly the same label."""
    count = rng.integers(2, 6)
    rows = np.sort(rng.permutation(len(task.y))[: min(len(task.y), 320 // count)]).repeat(count)
    task = task.take_rows(rows)._replace(groups=rows, is_chronological=False)
    features = task.rows.features + rng.normal(0, 0.015, task.rows.features.shape) * (task.summary.relevance > 0)
    predictions = task.rows.predictions + 0.02 * task.prediction.std() * rng.normal(size=(len(rows), 1))
    noise = draw_log_uniform(rng, 0.01, 0.5) * task.rows.noise_std.mean() * rng.normal(size=len(rows))
    return _add_effect(task.replace_rows(features=features, predictions=predictions), noise)


def add_weights(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Give the labels unequal weights. `corrupt_labels` adds noise of the inverse variance to most such tasks."""
    is_precise = rng.random(len(task.y)) < rng.uniform(0.1, 0.8)
    options = [
        np.where(is_precise, draw_log_uniform(rng, 3, 1000), 1),
        rng.lognormal(0, rng.uniform(0.3, 2), len(task.y)),
    ]
    return task._replace(sample_weight=options[rng.integers(2)])


def add_time(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Date the rows, possibly so that a feature follows time, and let the labels drift, step or stay as they are."""
    if task.rows.timestamps is not None:
        return task
    n_rows, n_days = len(task.y), draw_log_uniform(rng, 30, 1500)
    task = task.take_rows(np.argsort(rng.normal(size=n_rows) + rng.choice([0, 0, 0, 1, 3]) * _draw_feature(task, rng)))
    times = np.sort(rng.random(n_rows)) ** rng.choice([1, 1, 1, 3])
    step_time, site_factor = rng.uniform(0.03, 0.75), np.ones(n_rows)
    if task.rows.sites is not None and rng.random() < 0.6:
        site_factor = 1.0 * (task.rows.sites == rng.choice(task.rows.sites))
    is_after, persistence = times > step_time, rng.uniform(0.7, 0.98)
    patterns = {  # each with its probability
        "trend": (0.25, 4 * times),
        "random walk": (0.15, 2 * np.cumsum(rng.normal(size=n_rows) * np.sqrt(np.diff(times, prepend=0)))),
        "autocorrelation": (
            0.15,
            lfilter([0.5 * (1 - persistence**2) ** 0.5], [1, -persistence], rng.normal(size=n_rows)),
        ),
        "season": (0.12, np.sin(2 * np.pi * (times * n_days / 365 + rng.random()))),
        "step": (0.22, 2.5 * is_after * site_factor),
        "gain step": (0.1, 1.0 * is_after * site_factor * _standardize(task.prediction)),
    }
    present = [name for name, (probability, _) in patterns.items() if rng.random() < probability]
    task = _add_effect(task, sum(_draw_size(task, rng) * patterns[name][1] for name in present))
    seconds = n_days * SECONDS_PER_DAY
    return task.replace_rows(timestamps=times * seconds)._replace(
        is_chronological=rng.random() < 0.75, step_time=step_time * seconds if "step" in present else np.nan
    )


def change_units(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Express the labels in other units, sometimes with another zero."""
    factor = draw_log_uniform(rng, 1.8, float(rng.choice([15, 150, 1e4]))) ** rng.choice([-1, 1])
    offset = (task.bounds[0] != 0 and rng.random() < 0.3) * rng.normal(0, 3) * (abs(task.y.mean()) + task.y.std())
    return task._replace(
        y=factor * (task.y + offset), bounds=np.array([task.bounds[0], np.inf]), unit_factor=task.unit_factor * factor
    )


def change_units_of_sparse_labels(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Apply `change_units` if most labels are 0, which makes it far harder to detect."""
    return change_units(task, rng) if np.mean(task.y == 0) > 0.5 and task.bounds[1] == np.inf else task


# With the probability of each, in the order in which they apply.
AUGMENTATIONS: dict[Augmentation, float] = {
    replace_source_model: 0.08,
    drop_second_calibration: 0.2,
    remove_shift: 0.1,
    apply_exact_line: 0.015,
    make_source_uninformative: 0.015,
    negate_relation: 0.015,
    add_noise: 0.04,
    add_heavy_tail: 0.06,
    add_offset: 0.08,
    change_gain: 0.06,
    change_slopes: 0.05,
    add_function: 0.04,
    restrict_labels_to_range: 0.06,
    hide_category: 0.06,
    add_rare_indicator: 0.03,
    add_target_only_column: 0.06,
    add_new_categories: 0.03,
    add_sites: 0.11,
    shift_one_site: 0.15,
    add_groups: 0.025,
    add_weights: 0.05,
    add_time: 0.14,
    add_replicates: 0.03,
    change_units: 0.04,
    change_units_of_sparse_labels: 0.4,
}


def augment_task(task: CachedTask, rng: np.random.Generator) -> CachedTask:
    """Return `task` after a random subset of AUGMENTATIONS."""
    for (augment, probability), draw in zip(AUGMENTATIONS.items(), rng.random(len(AUGMENTATIONS))):
        if draw < probability:
            task = augment(task, rng)
    return task
