"""A mixture of Gaussian processes whose hyperparameters a small network sets, written against the array API.

`xp` is NumPy in ``adapt``, JAX in training, and `skda.ensemble._graph.namespace` to build the prediction graph. Shapes
use K for the components, N for the labelled rows, Q for other rows and C for the columns. Labels are in units of the
source's standard deviation. Constants in this package only initialise, scale or bound what training fits.
"""
