"""DINO: distribution-informed neural networks, at initialisation or trained."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._data.domains import Domains
from .._utils.arrays import Array, Table
from .._utils.parameters import get_parameter_fields, make_parameter, require_one_of, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ..gaussian_process._estimator import GaussianProcessEstimator
from ._basis import N_BASIS_ROWS
from ._init import DINOProcess
from ._parameters import InitParameters, TrainParameters
from ._train import DINONetwork

MAX_SOURCES = N_BASIS_ROWS // 2 - 1
ALGORITHMS: dict[str, Any] = {"init": DINOProcess, "train": DINONetwork}


@register_public("skda")
@with_parameters
class DINORegressor(TrainParameters, InitParameters, GaussianProcessEstimator):
    """Distribution-informed neural network: a function of the row times a function of its domain.

    A domain enters as Σ_i β_i(x) K(·, z_i), over basis rows z_i of that domain, labelled or not, with
    learned weights β that depend on the row. Each name in ``source_domain`` is a domain, up to 63.

    ``mode="init"`` is the Gaussian process limit of this network at infinite width. The poster's DINO-INIT is
    ``DINORegressor(added_terms=False)``. The default adds two terms to its kernel, which distinguish domains that
    have similar features and different labels.

    ``mode="train"`` is DINO-TRAIN: a finite network, with a penalty on the MMD between the domains in its
    tangent kernel.

    Both modes take ``calibrate``, ``depth``, ``n_components`` and ``random_state``. ``added_terms`` belongs to
    "init" and every other parameter to "train". Setting one for the other mode is an error.

    Attributes
    ----------
    basis_ : DomainBasis
        The basis rows' embeddings. Only with target labels.
    temperatures_ : ndarray of shape (1 + n_sources, 8)
        How far β is from uniform, for the target and then each source. Only in mode "init".
    kernel_ : NeuralKernel
        The kernel K.
    noise_ : ndarray of shape (n_outputs,)
        The target's noise variance, in the labels' units. Only in mode "init".
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch. Only in mode "train".
    n_iter_ : int
        The number of epochs run; 1 in mode "init".

    References
    ----------
    Wu, He, Wang, Guan and Ainsworth, "Distribution-Informed Neural Networks for Domain Adaptation
    Regression", 2022.

    Examples
    --------
    >>> from skda import DINORegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = DINORegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.score(X_target[20:], y_target[20:]) > 0.9
    True
    """

    mode: str = make_parameter(
        require_one_of("init", "train"), "DINO-INIT or DINO-TRAIN.", default="init", kw_only=False
    )

    _needs_target_labels = True
    _max_features = DINOProcess._max_features

    _algorithm: Any = store_as("algorithm", init=False)

    @property
    def model_(self) -> Any:
        """A copy of DINO-TRAIN's network as a float64 ``keras.Model``, from raw features to raw labels."""
        check_is_fitted(self)
        if isinstance(self._algorithm, DINOProcess):
            raise AttributeError('model_ is unavailable for a model fitted with mode="init". Fit with mode="train".')
        return self._algorithm._build_keras_model(self._algorithm._build_keras_output, self._label_scaler)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Check the number of sources and the other mode's parameters, then fit the algorithm of ``mode``."""
        if (n_sources := len(domains.source_names)) > MAX_SOURCES:
            raise ValueError(
                f"DINORegressor supports at most {MAX_SOURCES} names in source_domain; got {n_sources}. "
                "Merge some domains, or omit source_domain."
            )
        algorithm = self._create_algorithm()
        for name, default in self._get_unused_parameter_defaults().items():
            if not np.array_equal(value := getattr(self, name), default):
                raise ValueError(
                    f'{name}={value!r} has no effect in mode="{self.mode}". '
                    f"Leave {name} at its default, {default!r}, or change mode."
                )
        algorithm._fit(domains, rng)
        self._set_fitted_algorithm(algorithm)

    def _get_unused_parameter_defaults(self) -> dict[str, Any]:
        """Return the default value, by name, of each parameter that only the other mode takes."""
        used_names = {"mode", *(field.name for field in get_parameter_fields(ALGORITHMS[self.mode]))}
        return {
            field.name: field.default for field in get_parameter_fields(DINORegressor) if field.name not in used_names
        }

    def _create_algorithm(self) -> Any:
        """Return an unfitted DINOProcess or DINONetwork, according to ``mode``, with this estimator's parameters."""
        algorithm_class = ALGORITHMS[self.mode]
        parameters = {field.name: getattr(self, field.name) for field in get_parameter_fields(algorithm_class)}
        algorithm = algorithm_class(**parameters)
        algorithm.n_features_in_ = self.n_features_in_
        return algorithm

    def _set_fitted_algorithm(self, algorithm: Any) -> None:
        """Store `algorithm`, and copy its label scaler, posteriors and public fitted attributes to this estimator."""
        self._algorithm, self._label_scaler = algorithm, algorithm._label_scaler
        self._posteriors = algorithm._posteriors if isinstance(algorithm, DINOProcess) else []
        self.__dict__.update({name: value for name, value in vars(algorithm).items() if name.endswith("_")})

    def _predict(self, X: Table) -> Array:
        """Return the fitted algorithm's predictions for `X`."""
        return self._algorithm._predict(X)

    def _build_kernel_inputs(self, X: Table) -> Array:
        """Return the kernel inputs of the fitted DINOProcess for the raw target rows `X`."""
        return self._algorithm._build_kernel_inputs(X)

    def _check_posterior(self) -> None:
        """Raise ValueError if the model was fitted with mode="train", which has no posterior."""
        if not self._posteriors:
            raise ValueError('mode="train" has no posterior, which return_std and return_cov need. Use mode="init".')
