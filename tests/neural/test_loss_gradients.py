"""Compare every loss function with its formula in NumPy, and its gradient with finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_expit, softmax
from sklearn.metrics.pairwise import rbf_kernel

from skda.dino._train import dino_loss
from skda.neural import DenseNetwork
from skda.neural._adda import adda_loss
from skda.neural._dann import dann_loss
from skda.neural._dare_gram import dare_gram_loss
from skda.neural._deep_coral import coral_loss
from skda.neural._engine.backend import tf
from skda.neural._engine.batches import Batch
from skda.neural._engine.loop import compute_loss_and_gradients
from skda.neural._engine.network_groups import BoundGroup, NetworkSpec, group_networks
from skda.neural._estimator import squared_loss
from skda.neural._mcd import mcd_loss
from skda.neural._mdd import mdd_loss
from skda.neural._wann import SOFTPLUS_OFFSET, bounded_adversary_loss, unbounded_adversary_loss
from skda.neural._wdgrl import wdgrl_loss
from skda.reweighting._iwn import mmd_loss

rng = np.random.default_rng(0)
SOURCE, TARGET, UNLABELLED = (
    Batch(
        rng.normal(size=(n_rows, 8)), rng.normal(size=(n_rows, 1)), np.full(n_rows, 1 / n_rows), np.full(n_rows, code)
    )
    for n_rows, code in ((7, 1), (4, 0), (5, 0))
)
BASIS = {"keys": rng.normal(size=(6, 2)), "factor": rng.normal(size=(6, 4)), "domain": np.array([0, 0, 0, 1, 1, -1])}


def create_networks(*architectures):
    """Return one seeded DenseNetwork without input padding for each list of layer sizes in `architectures`."""
    return [
        DenseNetwork.create_glorot_uniform(layer_sizes, np.random.default_rng(seed), input_width=layer_sizes[0])
        for seed, layer_sizes in enumerate(architectures)
    ]


def evaluate_loss(loss, networks, *batches, **loss_parameters):
    """Return the value of `loss` in TensorFlow, and its flat gradient in all weights of `networks`."""

    def to_tensors(structure):
        return tf.nest.map_structure(lambda array: tf.constant(array, tf.float32), structure)

    groups = group_networks(list(map(NetworkSpec, networks)))
    bound_groups = [BoundGroup(group, to_tensors(group.weights), None, 0) for group in groups]
    value, gradients = compute_loss_and_gradients(loss, bound_groups, to_tensors(batches), to_tensors(loss_parameters))
    return float(value), np.concatenate([np.ravel(gradient) for gradient in gradients])


def estimate_gradient(function, networks, step=1e-5):
    """Return the central finite differences of ``function()`` in every weight of `networks`."""
    derivatives = []
    for weight in (weight for network in networks for weight in network.weights):
        for index in np.ndindex(weight.shape):
            weight[index] += step
            upper_value = function()
            weight[index] -= 2 * step
            derivatives.append((upper_value - function()) / (2 * step))
            weight[index] += step
    return np.array(derivatives)


def compute_mse(predictions, batch, weights=1):
    """Return the mean over `batch` of `weights` times the squared error of `predictions`."""
    return np.mean(weights * (predictions - batch.y) ** 2)


def compute_network_mse(network, batch, weights=1):
    """Return `compute_mse` of the predictions of `network` on `batch`."""
    return compute_mse(network.predict(batch.X), batch, weights)


def compute_weights_and_divergence(weighter):
    """Return WANN's weights W on SOURCE, and mean(W log W - W + 1)."""
    weights = np.log1p(np.exp(weighter.predict(SOURCE.X) + SOFTPLUS_OFFSET))
    return weights, np.mean(weights * np.log(weights) - weights + 1)


def compute_hidden_features(network):
    """Return the activations of the only hidden layer of `network` on SOURCE and on UNLABELLED."""
    return [network._compute_activations(batch.X)[1] for batch in (SOURCE, UNLABELLED)]


@pytest.mark.parametrize(("adversarial_weight", "weight_penalty"), [(1, 0), (0.5, 0.3)], ids=["paper", "penalised"])
def test_wann_unbounded_adversary_loss_matches_reference(adversarial_weight, weight_penalty):
    networks = task_network, adversary, weighter = create_networks([8, 3, 1], [8, 3, 1], [8, 3, 1])

    def reference_loss():
        weights, divergence = compute_weights_and_divergence(weighter)
        task_risk = compute_network_mse(task_network, SOURCE, weights) + compute_network_mse(task_network, TARGET)
        risk_difference = compute_network_mse(adversary, SOURCE, weights) - compute_network_mse(adversary, TARGET)
        return task_risk + adversarial_weight * risk_difference**2 + weight_penalty * divergence

    parameters = {"adversarial_weight": adversarial_weight, "weight_penalty": weight_penalty}
    value, gradient = evaluate_loss(unbounded_adversary_loss, networks, SOURCE, TARGET, **parameters)
    assert value == pytest.approx(reference_loss(), rel=1e-5)
    assert_allclose(gradient, estimate_gradient(reference_loss, networks), atol=1e-4)


def test_wann_bounded_adversary_loss_matches_reference():
    networks = task_network, adversary, weighter, reference_network = create_networks(*[[8, 3, 1]] * 4)
    # The loss stops the gradient of these two, so they are constants of the finite differences.
    detached_predictions = [task_network.predict(batch.X) for batch in (SOURCE, TARGET)]
    mean_weight = compute_weights_and_divergence(weighter)[0].mean()

    def reference_loss():
        weights, divergence = compute_weights_and_divergence(weighter)
        source_increase, target_increase = (
            compute_mse(predictions + 0.5 * np.tanh(adversary.predict(batch.X) / 0.5), batch, row_weights)
            - compute_mse(predictions, batch, row_weights)
            for predictions, batch, row_weights in zip(
                detached_predictions, (SOURCE, TARGET), (weights / weights.mean(), 1)
            )
        )
        return (
            compute_network_mse(task_network, SOURCE, weights)
            - compute_network_mse(reference_network, SOURCE, weights)
            + 0.15 * compute_network_mse(task_network, TARGET)
            + 0.6 * mean_weight * (source_increase - target_increase)
            + divergence / 5
        )

    parameters = {"adversarial_weight": 2, "weight_penalty": 0.2, "adversary_bound": 0.5}
    value, gradient = evaluate_loss(bounded_adversary_loss, networks, SOURCE, TARGET, **parameters)
    expected = estimate_gradient(reference_loss, networks[:3])
    assert value == pytest.approx(reference_loss(), rel=1e-5)
    assert_allclose(gradient[: len(expected)], expected, atol=1e-4)


def test_wann_task_gradient_with_zero_source_weights_matches_target_only_gradient():
    networks = task_network, _, weighter = create_networks([8, 3, 1], [8, 3, 1], [8, 3, 1])
    weighter.weights[-1][:] = -100
    _, expected = evaluate_loss(squared_loss, [task_network], TARGET)
    parameters = {"adversarial_weight": 1, "weight_penalty": 0}
    _, gradient = evaluate_loss(unbounded_adversary_loss, networks, SOURCE, TARGET, **parameters)
    assert_allclose(gradient[: len(expected)], expected, atol=1e-6)


def test_dann_loss_matches_reference():
    networks = task_network, classifier = create_networks([8, 3, 1], [3, 1])

    def reference_loss():
        source_logits, target_logits = map(classifier.predict, compute_hidden_features(task_network))
        log_loss = (np.logaddexp(0, source_logits).mean() + np.logaddexp(0, -target_logits).mean()) / 2
        return compute_network_mse(task_network, SOURCE) - 0.3 * log_loss

    value, gradient = evaluate_loss(dann_loss, networks, SOURCE, UNLABELLED, adversarial_weight=0.3)
    assert value == pytest.approx(reference_loss(), rel=1e-5)
    assert_allclose(gradient, estimate_gradient(reference_loss, networks), atol=1e-4)


def compute_coral_term(task_network):
    """Return the alignment term of Deep CORAL for alignment_weight=3."""
    source, target = (np.cov(features.T, bias=True) for features in compute_hidden_features(task_network))
    return 3 * np.sum((source - target) ** 2) / (4 * len(source) ** 2)


def compute_mdd_term(task_network, head_difference):
    """Return the alignment term of MDD for adversarial_weight=0.3 and margin=2."""
    source_disparity, target_disparity = (
        np.mean(head_difference.predict(features) ** 2) for features in compute_hidden_features(task_network)
    )
    return 0.3 * (target_disparity - 2 * source_disparity)


def compute_dare_gram_term(task_network):
    """Return the alignment term of DARE-GRAM for angle_weight=2, scale_weight=0.5 and threshold=0.9."""
    with_intercept = [np.insert(features, 0, 1, axis=1) for features in compute_hidden_features(task_network)]
    grams = [Z.T @ Z / len(Z) for Z in with_intercept]
    spectra = [np.linalg.svd(gram, compute_uv=False) for gram in grams]
    rank = max(np.searchsorted(np.cumsum(spectrum) / spectrum.sum(), 0.9) + 1 for spectrum in spectra)
    assert 1 < rank < 5
    source, target = (
        np.linalg.pinv(gram, (spectrum[rank - 1] + spectrum[rank]) / 2 / spectrum[0])
        for gram, spectrum in zip(grams, spectra)
    )
    cosines = (source * target).sum(axis=0) / np.linalg.norm(source, axis=0) / np.linalg.norm(target, axis=0)
    return 2 * np.mean(1 - cosines) + 0.5 * np.linalg.norm(spectra[0][:rank] - spectra[1][:rank]) / rank


@pytest.mark.parametrize(
    ("loss", "compute_term", "architectures", "parameters"),
    [
        (coral_loss, compute_coral_term, [[8, 4, 1]], {"alignment_weight": 3}),
        (mdd_loss, compute_mdd_term, [[8, 4, 1], [4, 1]], {"adversarial_weight": 0.3, "margin": 2}),
        (
            dare_gram_loss,
            compute_dare_gram_term,
            [[8, 4, 1]],
            {"angle_weight": 2, "scale_weight": 0.5, "threshold": 0.9},
        ),
    ],
    ids=["Deep CORAL", "MDD", "DARE-GRAM"],
)
def test_alignment_loss_matches_reference(loss, compute_term, architectures, parameters):
    networks = create_networks(*architectures)

    def reference_loss():
        return compute_network_mse(networks[0], SOURCE) + compute_term(*networks)

    value, gradient = evaluate_loss(loss, networks, SOURCE, UNLABELLED, **parameters)
    assert value == pytest.approx(reference_loss(), rel=1e-3)
    assert_allclose(gradient, estimate_gradient(reference_loss, networks), rtol=5e-3, atol=2e-3)


def test_wdgrl_loss_matches_reference():
    networks = task_network, critic = create_networks([8, 4, 1], [4, 3, 1])
    critic.weights[1] += 0.1  # with zero biases, ReLU is not differentiable at a row of zeros
    source_features, target_features = compute_hidden_features(task_network)
    fractions = np.linspace(0, 1, 5)[:, None]
    interpolated = fractions * source_features[:5] + (1 - fractions) * target_features  # the loss stops their gradient

    def reference_loss():
        source_score, target_score = (critic.predict(rows).mean() for rows in compute_hidden_features(task_network))
        hidden_kernel, hidden_bias, output_kernel, _ = critic.weights
        is_active = interpolated @ hidden_kernel.T + hidden_bias > 0
        gradient_norms = np.linalg.norm(is_active * output_kernel @ hidden_kernel, axis=1)
        penalty = np.mean((gradient_norms - 1) ** 2)
        return compute_network_mse(task_network, SOURCE) + 0.3 * (source_score - target_score - 2 * penalty)

    parameters = {"adversarial_weight": 0.3, "gradient_penalty": 2}
    value, gradient = evaluate_loss(wdgrl_loss, networks, SOURCE, UNLABELLED, **parameters)
    assert value == pytest.approx(reference_loss(), rel=1e-5)
    assert_allclose(gradient, estimate_gradient(reference_loss, networks), atol=1e-4)


def test_mcd_loss_gradients_match_two_head_reference():
    networks = task_network, delta = create_networks([8, 4, 1], [4, 1])

    def reference_loss(discrepancy_sign):
        head_outputs = [
            [
                task_network.predict(batch.X) + head_sign * delta.predict(features)
                for batch, features in zip((SOURCE, UNLABELLED), compute_hidden_features(task_network))
            ]
            for head_sign in (1, -1)
        ]
        mse = np.mean([compute_mse(source_output, SOURCE) for source_output, _ in head_outputs])
        return mse + discrepancy_sign * 0.3 * abs(head_outputs[0][1] - head_outputs[1][1]).mean()

    value, gradient = evaluate_loss(mcd_loss, networks, SOURCE, UNLABELLED, adversarial_weight=0.3)
    assert value == pytest.approx(reference_loss(1), rel=1e-5)
    task_gradient = estimate_gradient(lambda: reference_loss(1), [task_network])
    delta_gradient = -estimate_gradient(lambda: reference_loss(-1), [delta])
    assert_allclose(gradient, np.r_[task_gradient, delta_gradient], atol=1e-4)


def test_adda_loss_separates_encoder_and_discriminator_gradients():
    networks = target_network, source_network, discriminator = create_networks([8, 4, 1], [8, 4, 1], [4, 3, 1])
    discriminator.weights[1] += 0.1  # with zero biases, ReLU is not differentiable at a row of zeros

    def compute_logits():
        features = compute_hidden_features(source_network)[0], compute_hidden_features(target_network)[1]
        return [discriminator.predict(rows) for rows in features]

    def encoder_loss():
        return 0.5 * compute_network_mse(target_network, SOURCE) - 0.3 * log_expit(compute_logits()[1]).mean()

    def discriminator_loss():
        source_logits, target_logits = compute_logits()
        return -(log_expit(source_logits).mean() + log_expit(-target_logits).mean()) / 2

    _, gradient = evaluate_loss(adda_loss, networks, SOURCE, UNLABELLED, adversarial_weight=0.3, source_weight=0.5)
    encoder_gradient = estimate_gradient(encoder_loss, [target_network])
    expected = np.r_[encoder_gradient, 0 * encoder_gradient, estimate_gradient(discriminator_loss, [discriminator])]
    assert_allclose(gradient, expected, atol=1e-4)


def test_iwn_loss_matches_weighted_mmd():
    networks = create_networks([8, 3, 1])

    def reference_loss():
        signed_weights = np.r_[softmax(networks[0].predict(SOURCE.X)[:, 0]), -UNLABELLED.weight]
        return signed_weights @ rbf_kernel(np.r_[SOURCE.X, UNLABELLED.X], gamma=0.1) @ signed_weights

    value, gradient = evaluate_loss(mmd_loss, networks, SOURCE, UNLABELLED, gamma=0.1)
    assert value + rbf_kernel(UNLABELLED.X, gamma=0.1).mean() == pytest.approx(reference_loss(), rel=1e-5)
    assert_allclose(gradient, estimate_gradient(reference_loss, networks), atol=1e-5)


def test_dino_penalty_matches_tangent_kernel_mmd():
    networks = task_network, query_network, readout = create_networks([8, 3, 1], [8, 2], [4, 1])

    def predict_batch(batch):
        is_same_domain = BASIS["domain"] == batch.domain[0]
        beta = softmax(query_network.predict(batch.X) @ BASIS["keys"][is_same_domain].T, axis=1)
        return task_network.predict(batch.X) * (1 + readout.predict(beta @ BASIS["factor"][is_same_domain]))

    def reference_loss():
        J_source, J_target = (
            estimate_gradient(lambda batch=batch: predict_batch(batch)[:, 0], networks)
            for batch in (SOURCE, UNLABELLED)
        )
        squared_mmd = (
            (J_source.T @ J_source).mean() + (J_target.T @ J_target).mean() - 2 * (J_source.T @ J_target).mean()
        )
        source_mse, target_mse = (compute_mse(predict_batch(batch), batch) for batch in (SOURCE, TARGET))
        return (0.7 * source_mse + 0.3 * target_mse + 2 * squared_mmd) / 2

    parameters = {"source_weight": 0.7, "mmd_weight": 2.0, **BASIS}
    value, gradient = evaluate_loss(dino_loss, networks, SOURCE, TARGET, UNLABELLED, **parameters)
    assert value == pytest.approx(reference_loss(), rel=1e-4)
    assert_allclose(gradient[-5:], estimate_gradient(reference_loss, [readout], 1e-3), rtol=1e-2, atol=1e-3)


def test_dino_loss_with_unit_gate_and_zero_penalty_matches_weighted_squared_loss():
    task_network, query_network, readout = create_networks([8, 3, 1], [8, 2], [4, 1])
    pooled = Batch(*(np.concatenate(arrays) for arrays in zip(SOURCE, TARGET)))._replace(
        weight=np.r_[0.35 * SOURCE.weight, 0.15 * TARGET.weight]
    )
    expected_value, expected_gradient = evaluate_loss(squared_loss, [task_network], pooled)
    networks = [task_network, query_network, readout.scale_outputs(0)]
    parameters = {"source_weight": 0.7, "mmd_weight": 0.0, **BASIS}
    value, gradient = evaluate_loss(dino_loss, networks, SOURCE, TARGET, UNLABELLED, **parameters)
    assert value == pytest.approx(expected_value)
    assert_allclose(gradient[: len(expected_gradient)], expected_gradient, atol=1e-6)
