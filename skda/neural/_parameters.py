"""The parameters that every network estimator takes."""

from typing import Any

from .._utils.parameters import (
    BOOLEAN,
    NONE,
    POSITIVE,
    ParameterConstraint,
    make_parameter,
    require_float,
    require_int,
    require_sequence_of,
    with_parameters,
)
from ..base._estimator import TransferRegressor

KERAS_MODEL = ParameterConstraint("keras.Model or callable", callable) | NONE


@with_parameters
class NetworkParameters(TransferRegressor):
    """The constructor parameters for the architecture, the optimiser and the scaling."""

    hidden_layer_sizes: Any = make_parameter(
        require_sequence_of(require_int(1)) | require_int(1), "The width of each ReLU layer.", default=(96, 64)
    )
    model: Any = make_parameter(
        KERAS_MODEL,
        """A Keras architecture that replaces ``hidden_layer_sizes`` and ``dropout``: a model, or a function of
        ``(n_features, n_outputs)`` that builds one. It is copied, and its trainable weights are reinitialised.
        Rows of ``X`` are reshaped to its input shape.""",
        default=None,
    )
    dropout: Any = make_parameter(
        require_float(0, 1) | require_sequence_of(require_float(0, 1)),
        "The dropout rate after the hidden layers: one for all, or one per layer.",
        default=0.1,
    )
    max_norm: float | None = make_parameter(
        POSITIVE | NONE, "C: the maximum norm of each unit's incoming weights, and of each bias vector.", default=2.0
    )
    weight_decay: float = make_parameter(
        require_float(0),
        "Each step multiplies the weights by 1 - weight_decay * learning rate, as in AdamW.",
        default=0.3,
    )
    max_iter: int | None = make_parameter(
        require_int(1) | NONE,
        "The number of epochs. None means about 4,000 steps, and between 5 and 1,000 epochs.",
        default=None,
    )
    batch_size: int | None = make_parameter(
        require_int(1) | NONE,
        "The number of source rows per step. None means 64, or 512 for 50,000 rows or more.",
        default=None,
    )
    learning_rate: float = make_parameter(POSITIVE, "Adam's learning rate.", default=0.003)
    anneal: bool = make_parameter(
        BOOLEAN, "Whether the learning rate decays linearly to zero. Otherwise it is constant.", default=True
    )
    early_stopping: bool = make_parameter(
        BOOLEAN,
        """Whether to hold out a fifth of the target labels (of the source rows, with under five target
        labels), stop when their error no longer decreases, and keep the best weights.""",
        default=False,
    )
    standardize: bool = make_parameter(
        BOOLEAN, "Whether to standardise features and labels on the labelled rows.", default=True
    )
    whiten: bool = make_parameter(
        BOOLEAN,
        """Whether standardising also whitens the four leading principal components, which collinear features
        need. It applies to more than 16 features, and not to a Keras ``model``.""",
        default=True,
    )
    verbose: bool = make_parameter(BOOLEAN, "Whether to show a progress bar.", default=False)
