"""The training loss: the test error after adapting, with terms for the quantiles, the total, wrong labels and steps."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from optax import sigmoid_binary_cross_entropy
from scipy.stats import norm

from skda.ensemble._graph.quantiles import QUANTILE_Z_SCORES
from skda.ensemble._target.hypernetwork.mixture import fit_mixture, mix_components, predict_components
from skda.ensemble._target.hypernetwork.records import TARGET_ONLY

from .episodes import Episode
from .jax_network import JaxNetwork

ERROR_FLOOR, NOISE_FREE_ERROR_FLOOR = 1e-3, 2e-5  # added to the MSE over the labels' variance, before its logarithm
BIAS_WEIGHT = 0.5  # of the squared mean error, which is added to the MSE
QUANTILE_WEIGHT, TOTAL_WEIGHT, OUTLIER_WEIGHT, STEP_WEIGHT = 3.0, 0.7, 1.0, 2.0
TARGET_ONLY_WEIGHT = 0.1  # of that component's own error, against which the gain from transfer is reported
BOUND_LEAKAGE = 0.15  # the slope of a quantile beyond a bound, so that it keeps a gradient
PROBABILITIES = norm.cdf(QUANTILE_Z_SCORES)
LEVEL_WEIGHTS = norm.pdf(QUANTILE_Z_SCORES) ** -0.8
LOW, HIGH = 1, -2  # the indices of the 90% interval among the quantiles


def score_episode(weights: Mapping[str, jax.Array], episode: Episode) -> dict[str, jax.Array]:
    """Return the loss terms of one episode, and the coverage and score of its 90% intervals."""
    episode = jax.tree.map(lambda values: values.astype(float), episode)
    network, y = JaxNetwork(weights), episode.y_queries[:, None]
    fit = fit_mixture(network, episode.task, episode.labelled, episode.labels)
    components = predict_components(jnp, fit.mixture, episode.queries, episode.labelled)
    mean, offsets = mix_components(network, fit.mixture, episode.queries, *components)
    errors = jnp.clip(mean, *episode.bounds) - episode.y_queries
    target_only = jnp.clip(components[0][TARGET_ONLY] + fit.mixture.tail_means[TARGET_ONLY], *episode.bounds)

    unclipped = jax.lax.stop_gradient(mean)[:, None] + offsets
    clipped = jnp.clip(unclipped, *episode.bounds)
    residuals = y - clipped - BOUND_LEAKAGE * (unclipped - clipped)
    pinball = jnp.maximum(PROBABILITIES * residuals, (PROBABILITIES - 1) * residuals)
    # In units of the predicted width, the loss is least where the coverage over all tasks is the nominal one.
    width = jax.lax.stop_gradient(jnp.mean(offsets[:, HIGH] - offsets[:, LOW]))
    excess = jnp.maximum(jnp.maximum(clipped[:, LOW] - y[:, 0], y[:, 0] - clipped[:, HIGH]), 0)
    outlier_losses = sigmoid_binary_cross_entropy(fit.outlier_logits, episode.is_wrong_label)
    # The Poisson deviance of the total of a non-negative quantity. If most labels are 0, the MSE hardly depends on it.
    unit = jnp.where(episode.label_mean > 0, episode.label_mean, jnp.inf)
    predicted, observed = jnp.mean(errors + y[:, 0]) / unit + 1e-4, jnp.mean(y) / unit + 1e-4
    deviance = predicted - observed - observed * jnp.log(predicted / observed)
    return {
        "total": jnp.minimum(deviance, 5) + jnp.log1p(jnp.maximum(deviance - 5, 0)),
        "error": jnp.mean(errors**2) / episode.label_variance,
        "target_only": jnp.mean((target_only - episode.y_queries) ** 2) / episode.label_variance,
        "bias": jnp.mean(errors) ** 2 / episode.label_variance,
        "quantiles": jnp.mean(pinball * LEVEL_WEIGHTS) / width,
        "outliers": outlier_losses @ episode.labels.mask / jnp.sqrt(episode.labels.mask.sum()),
        "step": sigmoid_binary_cross_entropy(fit.step_logit, episode.has_step) * (episode.has_step >= 0),
        "coverage": jnp.mean(excess == 0),
        "interval_score": jnp.mean(clipped[:, HIGH] - clipped[:, LOW] + 20 * excess) / jnp.sqrt(episode.label_variance),
    }


def compute_task_loss(weights: Mapping[str, jax.Array], episodes: Episode) -> tuple[jax.Array, dict[str, jax.Array]]:
    """Return the loss of one task's `episodes`, and their mean scores. The error and the interval score are logs."""
    scores = jax.tree.map(jnp.mean, jax.vmap(score_episode, (None, 0))(weights, episodes))
    floor = jnp.where(episodes.is_noise_free[0] > 0, NOISE_FREE_ERROR_FLOOR, ERROR_FLOOR)
    loss = jnp.log(scores["error"] + BIAS_WEIGHT * scores["bias"] + floor) + QUANTILE_WEIGHT * scores["quantiles"]
    loss += TOTAL_WEIGHT * scores["total"] + OUTLIER_WEIGHT * scores["outliers"] + STEP_WEIGHT * scores["step"]
    loss += TARGET_ONLY_WEIGHT * jnp.log(scores["target_only"] + floor)
    logs = {"error": jnp.log(scores["error"] + floor), "interval_score": jnp.log(scores["interval_score"] + 0.01)}
    return loss, logs | {name: scores[name] for name in ("coverage", "total", "outliers", "step")}
