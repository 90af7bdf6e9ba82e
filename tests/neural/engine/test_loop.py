"""Tests of the training loop: the optimiser, the program cache, divergence and interrupts."""

import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skda import NetworkRegressor, WANNRegressor
from skda.datasets import make_shift
from skda.neural import DenseNetwork
from skda.neural._engine import loop
from skda.neural._engine.backend import keras
from skda.neural._engine.network_groups import NetworkSpec
from skda.neural._estimator import squared_loss


@pytest.mark.parametrize("weight_decay", [0, 0.3])
def test_run_training_matches_keras_adam_with_max_norm(weight_decay, make_stream):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(16, 3)), 3 + rng.normal(size=(16, 1))
    network, max_norm = DenseNetwork.create_glorot_uniform([3, 5, 1], rng), keras.constraints.MaxNorm(0.5)
    layers = [
        keras.layers.Dense(n_units, activation, kernel_constraint=max_norm, bias_constraint=max_norm)
        for n_units, activation in ((5, "relu"), (1, None))
    ]
    model = keras.Sequential([keras.Input((3,)), *layers])
    model.set_weights([weight for layer_weights in network._get_layer_weights() for weight in layer_weights])
    model.compile(keras.optimizers.Adam(0.03, weight_decay=weight_decay or None), "mse")
    for _ in range(30):
        model.train_on_batch(X, y)
    specs, streams = [NetworkSpec(network, 0.5, weight_decay)], [make_stream(X, y, 32)]
    *_, result = loop.run_training(squared_loss, specs, streams, {}, np.full(30, 0.03), rng)
    assert_allclose(result.get_networks()[0].predict(X), model(X), atol=1e-4)


def test_compiled_program_is_reused_across_row_counts_and_hyperparameters():
    def count_programs_after_fit(n_source, n_target, **parameters):
        X, y, X_target, y_target = make_shift(n_source, n_target)
        WANNRegressor(max_iter=2, **parameters).fit(X, y, X_target=X_target, y_target=y_target)
        return len(loop._program_cache)

    assert count_programs_after_fit(50, 5) == count_programs_after_fit(
        3000, 16, max_norm=None, dropout=0.3, learning_rate=0.1, weighter_max_norm=2, random_state=1
    )


def test_diverged_training_raises_value_error(data):
    with pytest.raises(ValueError, match="diverged.*learning_rate"):
        NetworkRegressor(max_norm=None, learning_rate=1e30).fit(data.X, data.y)


def test_keyboard_interrupt_stops_fit_without_affecting_next_fit(data, monkeypatch):
    expected = NetworkRegressor().fit(data.X, data.y).predict(data.X)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_check_finite", Mock(side_effect=KeyboardInterrupt))
        NetworkRegressor(max_iter=5000).fit(data.X, data.y)
    assert_array_equal(NetworkRegressor().fit(data.X, data.y).predict(data.X), expected)


@pytest.mark.parametrize("blocked_step", ["tensorflow.python.ops.math_ops", "compile"])
def test_sigint_during_import_or_compilation_stops_fit_without_affecting_next_fit(data, blocked_step, tmp_path):
    # The import or the compilation sends SIGINT, and then blocks until fit has raised KeyboardInterrupt.
    script = """if True:
        import signal, sys, threading, numpy as np
        from skda import NetworkRegressor
        from skda.neural._engine import loop

        interrupted, make_chunk_function = threading.Event(), loop._make_chunk_function
        X, y, expected = np.load(sys.argv[1]).values()

        def interrupt_at_step(step):
            if step == sys.argv[2] and not interrupted.is_set():
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                interrupted.wait()

        class InterruptingFinder:
            find_spec = staticmethod(lambda name, *_: interrupt_at_step(name))

        sys.meta_path.insert(0, InterruptingFinder)
        loop._make_chunk_function = lambda *arguments: interrupt_at_step("compile") or make_chunk_function(*arguments)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            NetworkRegressor().fit(X, y)
        except KeyboardInterrupt:
            interrupted.set()
        assert interrupted.is_set()
        np.testing.assert_allclose(NetworkRegressor().fit(X, y).predict(X), expected, atol=1e-6)
    """
    np.savez(tmp_path / "data.npz", data.X, data.y, NetworkRegressor().fit(data.X, data.y).predict(data.X))
    subprocess.run([sys.executable, "-c", script, tmp_path / "data.npz", blocked_step], check=True, timeout=300)
