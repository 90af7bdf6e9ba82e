"""
How do WANN's weights and fit move as it trains?
================================================

The WANN paper's interactive demo: drag the slider through the epochs. The source mixes five curves, and the target
lies nearest to the second lowest. With more epochs, the weight moves onto the curves that agree with the ten target
labels, and so do the predictions. Each frame is a fit of that many epochs, from the same seed.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.widgets import Slider

from skda import WANNRegressor
from skda.datasets import make_curves

data = make_curves(random_state=2)
network_params = {"dropout": 0, "max_norm": 3, "weight_decay": 0, "learning_rate": 0.005, "calibrate": False}
weighter_params = {"weigh_labels": True, "weighter_max_norm": 3, "weight_penalty": 0.2, "adversary_bound": 0.3}
model = WANNRegressor(**network_params, **weighter_params)

epochs, frames = [2, 8, 16, 32, 48, 72, 104, 144, 200, 280, 400], {}
for epoch in epochs:
    model.set_params(max_iter=epoch).fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    frames[epoch] = model.source_weights_, model.predict(data.X_test)

figure, (ax, slider_ax) = plt.subplots(2, height_ratios=[15, 1], figsize=(7, 4.5), layout="constrained")
points = ax.scatter(data.X, data.y, c=np.ones(len(data.y)), cmap="viridis_r", vmin=0, vmax=2, label="source")
ax.plot(data.X_test, data.y_test, "k--", linewidth=1, label="target function")
ax.plot(data.X_target, data.y_target, "ks", label="target labels")
(line,) = ax.plot(data.X_test, frames[epochs[0]][1], color="tab:red", label="prediction")
ax.legend(loc="upper left")
figure.colorbar(points, label="Source weight")


def draw_frame(epoch):
    """Update the plot with the source weights and the predictions after `epoch` epochs."""
    weights, predicted = frames[epoch]
    points.set(array=weights, sizes=3 + 10 * weights)
    line.set_ydata(predicted)
    ax.set_title(f"Target MSE {np.mean((predicted - data.y_test) ** 2):.3f}")


slider = Slider(slider_ax, "Epoch", epochs[0], epochs[-1], valstep=epochs)
slider.on_changed(draw_frame)

# In a window the animation plays once, and the slider stays interactive. On a web page it has a separate slider.
animation = FuncAnimation(figure, slider.set_val, epochs, interval=400, repeat=False)
plt.show()
