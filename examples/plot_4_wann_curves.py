"""
Which source rows does WANN choose?
===================================

The WANN paper's Figure 2. The source mixes five curves, and the target lies nearest to the one with k = -1.
The curves share their inputs, so a weight that depends on x alone could not choose between them:
``weigh_labels=True`` adds each row's label to the weighting network's input. On some draws, the noise in the ten target
labels shifts the weight towards a neighbouring curve.
"""

import matplotlib.pyplot as plt

from skda import NetworkRegressor, WANNRegressor
from skda.datasets import make_curves

data = make_curves(random_state=2)
network_params = {
    "dropout": 0,
    "max_norm": 3,
    "learning_rate": 0.005,
    "max_iter": 400,
    "weight_decay": 0,
    "calibrate": False,
}
weighter_params = {"weigh_labels": True, "weighter_max_norm": 3, "weight_penalty": 0.2, "adversary_bound": 0.3}
models = {
    "No reweighting": NetworkRegressor(**network_params),
    "WANN": WANNRegressor(**network_params, **weighter_params),
}

figure, axes = plt.subplots(1, 2, figsize=(11, 4), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items()):
    model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    weights, predicted = getattr(model, "source_weights_", 0 * data.y + 1), model.predict(data.X_test)
    points = ax.scatter(
        data.X, data.y, s=3 + 10 * weights, c=weights, cmap="viridis_r", vmin=0, vmax=1.5, label="source"
    )
    ax.plot(data.X_test, data.y_test, "k--", linewidth=1, label="target function")
    ax.plot(data.X_test, predicted, color="tab:red", label="prediction")
    ax.plot(data.X_target, data.y_target, "ks", label="target labels")
    ax.set(xlabel="x", title=f"{name}: target MSE {((predicted - data.y_test) ** 2).mean():.3f}")
axes[0].legend(loc="upper left")
figure.colorbar(points, label="Source weight")

for k in range(-2, 3):
    print(f"k = {k:2}: mean weight {weights[(data.curve == k) & (data.X[:, 0] > 0.7)].mean():.2f} where x > 0.7")
