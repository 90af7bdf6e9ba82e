"""The training loop: Adam with a max-norm projection on any loss, compiled once per loss and architecture.

Weights, hyperparameters and batches are all tensor arguments whose shapes are independent of the number of rows, so
clones, folds and grid points share a compiled program. Each call runs one chunk of steps, for a fraction of a second.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np

from ..._utils.arrays import Array
from ..._utils.threads import run_interruptibly
from .batches import BatchStream
from .dense import DenseNetwork
from .network_groups import BoundGroup, BoundNetwork, Network, NetworkGroup, NetworkSpec, group_networks

type Loss = Callable[..., Any]  # (bound networks, *batches, **loss_parameters) -> scalar

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # the defaults of Keras's Adam
# Limits on one chunk: input values, floating-point operations, steps, and steps of a user's Keras model.
MAX_CHUNK_VALUES, MAX_CHUNK_FLOPS, MAX_CHUNK_STEPS, MAX_KERAS_CHUNK_STEPS = 2**21, 2**33, 256, 16
SMALL_WEIGHT_SIZE = 4096  # weight arrays with fewer values share one Adam update

_program_cache: dict[Any, Any] = {}
_compilation_lock = threading.Lock()


class Hyperparameters(NamedTuple):
    """The hyperparameters that are constant during a run. They are arguments, so changing them compiles nothing."""

    step_multipliers: list[Any]  # these three have one entry per weight array
    max_norms: list[Any]
    weight_decays: list[Any]
    dropout_rates: list[Any]  # one entry per group
    loss_parameters: dict[str, Any]  # keyword arguments of the loss

    @classmethod
    def from_groups(cls, groups: Sequence[NetworkGroup], loss_parameters: dict[str, Any]) -> Self:
        """Collect the settings of `groups` and the `loss_parameters` as float32 arrays."""
        return cls(
            [multiplier for group in groups for multiplier in group.step_multipliers],
            [max_norm for group in groups for max_norm in group.max_norms],
            [decay for group in groups for decay in group.weight_decays],
            [np.array(group.architecture.dropout, np.float32) for group in groups],
            {name: np.float32(value) for name, value in loss_parameters.items()},
        )


class ChunkArguments(NamedTuple):
    """The arguments of one call of the compiled program, which takes `n_steps` training steps."""

    state: Any  # (weights, Adam's moments)
    batches: Any  # these three have one entry per step, padded to a fixed length
    learning_rates: Any  # two columns: with and without Adam's bias correction
    seeds: Any
    n_steps: Any
    hyperparameters: Hyperparameters


class ChunkResult(NamedTuple):
    """The state of training after a chunk."""

    get_networks: Callable[[], list[Network]]  # converts the current weights to networks, in the order of the specs
    losses: Array  # one per step of the chunk


def start_tensorflow() -> None:
    """Import TensorFlow without blocking Ctrl-C. Raise ValueError if this process is a fork that cannot train."""
    run_interruptibly(import_module, ".backend", __package__).check_not_forked()


def run_training(
    loss: Loss,
    specs: Sequence[NetworkSpec],
    streams: Sequence[BatchStream],
    loss_parameters: dict[str, Any],
    learning_rates: Array,
    rng: np.random.Generator,
    max_chunk_steps: int = MAX_CHUNK_STEPS,
) -> Iterator[ChunkResult]:
    """Train the networks of `specs` on `loss`, with one step per entry of `learning_rates`.

    A step passes one batch from each of `streams` to `loss`. Yields after each chunk of at most `max_chunk_steps`.
    """
    from .backend import tf

    groups = group_networks(specs)
    weights = [weight for group in groups for weight in group.weights]
    chunk_length = _choose_chunk_length(groups[0].architecture, sum(weight.size for weight in weights), streams)
    hyperparameters = tf.nest.map_structure(tf.constant, Hyperparameters.from_groups(groups, loss_parameters))
    bucket_sizes = [sum(weights[index].size for index in bucket) for bucket in _partition_weights(weights)]
    state = (weights, [(np.zeros(size, np.float32),) * 2 for size in bucket_sizes])
    step_numbers = np.arange(1, len(learning_rates) + 1)
    corrected_rates = learning_rates * np.sqrt(1 - BETA_2**step_numbers) / (1 - BETA_1**step_numbers)
    rates = np.column_stack([corrected_rates, learning_rates]).astype(np.float32)
    stream_rngs = rng.spawn(len(streams))
    chunks = zip(*(stream.iter_chunks(chunk_length, stream_rng) for stream, stream_rng in zip(streams, stream_rngs)))
    steps_per_chunk, program = min(chunk_length, max_chunk_steps), None
    for start, batches in zip(range(0, len(rates), steps_per_chunk), chunks):
        chunk_rates = rates[start : start + steps_per_chunk]
        n_steps = len(chunk_rates)
        padded_rates = np.pad(chunk_rates, [(0, chunk_length - n_steps), (0, 0)])
        seeds = rng.integers(2**32, size=chunk_length, dtype=np.uint32)
        arguments = ChunkArguments(state, batches, padded_rates, seeds, np.int32(n_steps), hyperparameters)
        if program is None:
            arguments = tf.nest.map_structure(tf.convert_to_tensor, arguments)
            program = run_interruptibly(_compile_program, loss, groups, arguments)
        state, losses = program(*arguments)
        losses = losses.numpy()[:n_steps]
        _check_finite([losses])
        yield ChunkResult(partial(_to_networks, groups, state[0]), losses)


def _choose_chunk_length(network: Network, n_parameters: int, streams: Sequence[BatchStream]) -> int:
    """Return the number of steps per chunk: the largest within the MAX_CHUNK_* limits, and at least 1."""
    rows_per_step = sum(stream.batch_size for stream in streams)
    max_rows = min(MAX_CHUNK_VALUES // streams[0].input_width, MAX_CHUNK_FLOPS // (6 * n_parameters))
    max_steps = MAX_CHUNK_STEPS if isinstance(network, DenseNetwork) else MAX_KERAS_CHUNK_STEPS
    return int(np.clip(max_rows // rows_per_step, 1, max_steps))


def _check_finite(arrays: list[Array]) -> None:
    """Raise ValueError if the losses or weights in `arrays` contain NaN or infinity."""
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError(
            "Training diverged: the loss or a weight is NaN or infinite. Lower learning_rate, and use standardize=True."
        )


def _split_by_group(groups: Sequence[NetworkGroup], weights: Sequence[Any]) -> list[list[Any]]:
    """Split the flat list `weights` into one list for each of `groups`."""
    remaining = iter(weights)
    return [[next(remaining) for _ in group.architecture.weights] for group in groups]


def _to_networks(groups: Sequence[NetworkGroup], weights: Sequence[Any]) -> list[Network]:
    """Return the networks of `groups` with the trained tensors `weights` as float64 arrays, which must be finite."""
    arrays = [weight.numpy().astype(float) for weight in weights]
    _check_finite(arrays)
    return [
        network
        for group, group_weights in zip(groups, _split_by_group(groups, arrays))
        for network in group.to_networks(group_weights)
    ]


def _compile_program(loss: Loss, groups: Sequence[NetworkGroup], arguments: ChunkArguments) -> Any:
    """Return the XLA-compiled chunk function, cached by `loss`, the architectures and the shapes of `arguments`."""
    from .backend import tf

    tensor_specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, arguments)
    key = (loss, tuple(group.architecture.signature for group in groups), tuple(tf.nest.flatten(tensor_specs)))
    with _compilation_lock:
        if key not in _program_cache:
            function = tf.function(_make_chunk_function(loss, groups), jit_compile=True, autograph=False)
            program = function.get_concrete_function(*tensor_specs)
            program(*arguments._replace(n_steps=tf.constant(0)))  # XLA compiles on the first call
            _program_cache[key] = program
        return _program_cache[key]


def compute_loss_and_gradients(
    loss: Loss, bound_groups: Sequence[BoundGroup], batches: Sequence[Any], loss_parameters: dict[str, Any]
) -> tuple[Any, Any]:
    """Return the value of `loss` on `batches`, and one gradient per weight tensor of `bound_groups`.

    The gradients include the regularisers of Keras layers, whereas the value does not.
    """
    from .backend import tf

    weights = [weight for bound in bound_groups for weight in bound.weights]
    networks = [BoundNetwork(bound, index) for bound in bound_groups for index in range(len(bound.group.specs))]
    with tf.GradientTape() as tape:
        tape.watch(weights)
        loss_value = loss(networks, *batches, **loss_parameters)
        regularized_loss = loss_value + sum(bound.last_pass.regularization_loss for bound in bound_groups)
    return loss_value, tape.gradient(regularized_loss, weights, unconnected_gradients="zero")


def _partition_weights(weights: Sequence[Array]) -> list[list[int]]:
    """Partition the indices of `weights` into buckets that each share one Adam update.

    All arrays below SMALL_WEIGHT_SIZE form one bucket, which cuts the compile time by a fifth. Each other is a bucket.
    """
    small_indices = [index for index, weight in enumerate(weights) if weight.size < SMALL_WEIGHT_SIZE]
    large_buckets = [[index] for index in range(len(weights)) if index not in small_indices]
    return [small_indices, *large_buckets] if small_indices else large_buckets


def _compute_adam_directions(
    gradients: Sequence[Any], first_moment: Any, second_moment: Any
) -> tuple[list[Any], tuple[Any, Any]]:
    """Return Adam's direction m / sqrt(v + ε²) for each of `gradients`, and the updated flat moments (m, v)."""
    from .backend import tf

    flat_gradient = tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)
    first_moment = BETA_1 * first_moment + (1 - BETA_1) * flat_gradient
    second_moment = BETA_2 * second_moment + (1 - BETA_2) * flat_gradient * flat_gradient
    sizes = [gradient.shape.num_elements() for gradient in gradients]
    flat_directions = tf.split(first_moment * tf.math.rsqrt(second_moment + EPSILON**2), sizes)
    directions = [tf.reshape(direction, gradient.shape) for direction, gradient in zip(flat_directions, gradients)]
    return directions, (first_moment, second_moment)


def _make_chunk_function(loss: Loss, groups: Sequence[NetworkGroup]) -> Callable[..., Any]:
    """Return the function to compile. It maps the fields of ChunkArguments to the new state and the loss per step."""
    from .backend import tf

    norm_axes = [axes for group in groups for axes in group.architecture.norm_axes]
    constraints = [constraint for group in groups for constraint in group.architecture.constraints]
    buckets = _partition_weights([weight for group in groups for weight in group.weights])

    def project_weight(weight: Any, index: int, max_norm: Any) -> Any:
        if constraints[index]:
            weight = constraints[index](weight[0])[None]
        if norm_axes[index]:  # the max-norm projection P_C of each unit's incoming weights, or of a whole bias vector
            squared_norms = tf.reduce_sum(tf.square(weight), norm_axes[index], keepdims=True)
            weight *= tf.minimum(1.0, max_norm * tf.math.rsqrt(squared_norms))
        return weight

    def run_chunk(
        state: Any, batches: Any, rates: Any, seeds: Any, n_steps: Any, hyperparameters: Hyperparameters
    ) -> Any:
        step_multipliers, max_norms, weight_decays, dropout_rates, loss_parameters = hyperparameters

        def run_step(step: Any, state: Any, losses: Any) -> Any:
            step_batches, step_rates, seed = tf.nest.map_structure(
                lambda stacked: tf.gather(stacked, step), (batches, rates, seeds)
            )
            weights, moments = map(list, state)
            corrected_rate, learning_rate = tf.unstack(step_rates)
            bound_groups = [
                BoundGroup(group, group_weights, dropout_rates[index], seed + 101 * index)
                for index, (group, group_weights) in enumerate(zip(groups, _split_by_group(groups, weights)))
            ]
            loss_value, gradients = compute_loss_and_gradients(loss, bound_groups, step_batches, loss_parameters)
            for bucket_index, bucket in enumerate(buckets):
                directions, moments[bucket_index] = _compute_adam_directions(
                    [gradients[index] for index in bucket], *moments[bucket_index]
                )
                for index, direction in zip(bucket, directions):
                    adam_step = corrected_rate * step_multipliers[index] * direction
                    decay_step = learning_rate * weight_decays[index] * weights[index]
                    weights[index] = project_weight(weights[index] - (adam_step + decay_step), index, max_norms[index])
            weights = [
                bound.last_pass.state_updates.get(index, weight)
                for bound, group_weights in zip(bound_groups, _split_by_group(groups, weights))
                for index, weight in enumerate(group_weights)
            ]
            return step + 1, (weights, moments), tf.where(tf.range(rates.shape[0]) == step, loss_value, losses)

        return tf.while_loop(lambda step, *_: step < n_steps, run_step, (0, state, tf.zeros(rates.shape[0])))[1:]

    return run_chunk
