"""Generate training batches whose shape is independent of the number of rows in the sample."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._data.domains import Sample
from ..._data.scaling import Standardizer
from ..._data.tables import is_large
from ..._utils.arrays import Array, make_block_slices

BUFFER_ALIGNMENT_BYTES = 64  # XLA requires this alignment of every input buffer


class Batch(NamedTuple):
    """Standardised features and labels. ``sum(weight * value)`` estimates a weighted mean over the whole sample."""

    X: Any
    y: Any
    weight: Any
    domain: Any


def _take_rows_as_tensor(Z: Array, row_indices: Array) -> Any:
    """Return ``Z[row_indices]`` as a tensor that shares an aligned NumPy buffer.

    Copying into a new TensorFlow buffer takes several times as long.
    """
    from .backend import tf

    n_values = row_indices.size * Z.shape[1]
    buffer = np.empty(n_values + BUFFER_ALIGNMENT_BYTES // Z.itemsize, Z.dtype)
    offset = -buffer.ctypes.data % BUFFER_ALIGNMENT_BYTES // Z.itemsize
    aligned = buffer[offset : offset + n_values].reshape(*row_indices.shape, -1)
    Z.take(row_indices, axis=0, out=aligned, mode="clip")  # mode="raise" would make a copy
    return tf.experimental.dlpack.from_dlpack(aligned.__dlpack__())


class BatchStream:
    """An infinite source of batches of `batch_size` rows of `sample`, reshuffled in every epoch."""

    def __init__(
        self,
        sample: Sample,
        batch_size: int,
        feature_scaler: Standardizer,
        label_scaler: Standardizer,
        input_width: int,
    ) -> None:
        self.sample, self.batch_size = sample, batch_size
        self.feature_scaler, self.input_width = feature_scaler, input_width
        self.y = (label_scaler(sample.y) if sample.y.shape[1] else sample.y).astype(np.float32)
        self.steps_per_epoch = math.ceil(len(sample) / batch_size)

    def _standardize_features(self, X: Any) -> Array:
        """Return `X` standardised, as float32, and padded with zeros to `input_width` columns."""
        Z = np.zeros((X.shape[0], self.input_width), np.float32)
        for rows in make_block_slices(*X.shape):
            Z[rows, : len(self.feature_scaler.columns)] = self.feature_scaler(X[rows], np.float32)
        return Z

    def iter_chunks(self, n_steps: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield chunks indefinitely. A chunk stacks `n_steps` batches: X is (n_steps, batch_size, input_width)."""
        from .backend import tf

        sample, n_rows, batch_size = self.sample, len(self.sample), self.batch_size
        # A sparse or large table is standardised per chunk, unless one chunk contains all of its rows.
        is_lazy = (sparse.issparse(sample.X) or is_large(sample.X)) and n_rows > n_steps * batch_size
        Z = None if is_lazy else self._standardize_features(sample.X)
        row_weights = (sample.weight / sample.weight.mean() / min(n_rows, batch_size)).astype(np.float32)
        domain = sample.domain.astype(np.int32)

        def make_chunk(indices: Array) -> Batch:
            if Z is None:
                X = self._standardize_features(sample.X[indices.ravel()]).reshape(*indices.shape, -1)
            else:
                X = _take_rows_as_tensor(Z, indices)
            # A short batch is padded with repeated rows of weight 0: rows of zeros would distort batch statistics.
            return Batch(X, self.y[indices], row_weights[indices] * (np.arange(batch_size) < n_rows), domain[indices])

        if n_rows <= batch_size:
            chunk = make_chunk(np.tile(np.arange(batch_size) % n_rows, (n_steps, 1)))
            yield from repeat(Batch(*map(tf.convert_to_tensor, chunk)))
        index_queue = np.empty((0, batch_size), np.int32)
        wrapped_indices = np.arange(self.steps_per_epoch * batch_size) % n_rows
        while True:
            if len(index_queue) < n_steps:
                epochs = np.tile(np.arange(n_rows, dtype=np.int32), (math.ceil(n_steps / self.steps_per_epoch), 1))
                shuffled = rng.permuted(epochs, axis=1)[:, wrapped_indices]
                index_queue = np.concatenate([index_queue, shuffled.reshape(-1, batch_size)])
            yield make_chunk(index_queue[:n_steps])
            index_queue = index_queue[n_steps:]
