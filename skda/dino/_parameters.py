"""The constructor parameters of DINO's two algorithms. `DINORegressor` takes all of them."""

from .._utils.parameters import BOOLEAN, NONE, make_parameter, require_float, require_int, with_parameters
from ..base._calibration import CalibratingRegressor
from ..neural._parameters import NetworkParameters


@with_parameters
class CommonParameters(CalibratingRegressor):
    """The parameters of both modes."""

    depth: int = make_parameter(
        require_int(1), "The number of hidden layers of the infinitely wide network that defines K.", default=2
    )
    n_components: int | None = make_parameter(
        require_int(1) | NONE,
        """In mode "init", the number of inducing points: None is exact up to 3,000 rows, and uses 1,000 to 2,000 above.
        In mode "train", the number of basis rows, from two per domain to 2,048: None means 128.""",
        default=None,
    )


@with_parameters
class InitParameters(CommonParameters):
    """The parameters of mode "init"."""

    added_terms: bool = make_parameter(
        BOOLEAN,
        """Whether the kernel has a term that all domains share, and a domain-specific term. False gives the
        poster's DINO-INIT.""",
        default=True,
    )


@with_parameters
class TrainParameters(CommonParameters, NetworkParameters):
    """The parameters of mode "train"."""

    target_weight: float = make_parameter(
        require_float(0, 1, "[]"), "1 - α: the weight of the labelled target rows in the squared error.", default=0.1
    )
    mmd_weight: float = make_parameter(
        require_float(0), "μ: the weight of the MMD² between the domains' gradients.", default=3e-5
    )
