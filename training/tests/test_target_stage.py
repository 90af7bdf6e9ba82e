"""The training of the hypernetwork."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skda.ensemble._target.correction import load_network
from skda.ensemble._target.design import Observations, build_labels, evaluate_rows, fit_design
from skda.ensemble._target.hypernetwork.mixture import fit_mixture
from skda.ensemble._target.source_view import SourceRows
from training.target_stage import augmentations, episodes
from training.target_stage.episodes import INPUT_ROWS, Bucket, sample_episodes
from training.target_stage.jax_network import initialize_weights
from training.target_stage.optimization import compute_gradient, train_weights
from training.target_stage.scenarios import FAMILY_CYCLE
from training.target_stage.task_cache import extract_scenario

BUCKET = Bucket(8, 8)


@pytest.fixture(scope="module")
def tasks():
    return extract_scenario("training", FAMILY_CYCLE.index("distributions"))


@pytest.mark.parametrize("augment", augmentations.AUGMENTATIONS)
def test_augmentation_gives_finite_episodes_of_fixed_shape(tasks, monkeypatch, augment):
    monkeypatch.setattr(augmentations, "AUGMENTATIONS", {})
    expected = jax.tree.map(np.shape, sample_episodes(tasks[0], BUCKET, np.random.default_rng(0)))
    monkeypatch.setattr(augmentations, "AUGMENTATIONS", {augment: 1})
    result = sample_episodes(tasks[0], BUCKET, np.random.default_rng(1))
    assert jax.tree.map(np.shape, result) == expected
    assert all(np.isfinite(values).all() for values in jax.tree.leaves(result))


def test_padding_leaves_fit_unchanged(tasks):
    task, rows = tasks[0], np.arange(10)
    task = task.replace_rows(
        **{name: values * np.float64(1) for name, values in task.rows._asdict().items() if values is not None}
    )
    source = SourceRows(*(None if values is None else key for key, values in zip(INPUT_ROWS, task.rows)))
    cache = episodes.make_cache(task.rows, rows)
    labels = build_labels(task.summary, source, Observations(task.y[rows], np.ones(10), rows), cache)
    design = fit_design(task.summary, source, labels, cache)
    inputs = design.task, evaluate_rows(design.rows, cache), labels
    expected, padded = (
        fit_mixture(load_network(), *arguments) for arguments in (inputs, episodes.pad_inputs(*inputs, 24))
    )
    assert_allclose(padded.loo_means[:, :10], expected.loo_means, atol=1e-4)
    assert_allclose(padded.mixture.logits, expected.mixture.logits, atol=1e-3)


def test_shipped_weights_have_shapes_of_initial_weights_and_training_lowers_error(tasks):
    rng = np.random.default_rng(0)
    examples = [sample_episodes(tasks[index % len(tasks)], BUCKET, rng) for index in range(30)]
    initial = initialize_weights(jax.tree.map(lambda values: values[0], examples[0]), rng)
    assert jax.tree.map(np.shape, initial) == jax.tree.map(np.shape, load_network().weights)
    trained = train_weights(tasks, 15, initial_weights=initial, batch=(BUCKET,) * 6)

    def compute_error(weights):
        weights = {name: jax.numpy.asarray(values, float) for name, values in weights.items()}
        return np.mean([compute_gradient(weights, example)[1]["error"] for example in examples])

    assert compute_error(trained) < compute_error(initial)
