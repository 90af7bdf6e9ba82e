"""
How do I use my own Keras network?
==================================

A small convolutional network locates a shape on black, and is fine-tuned on 100 shapes on a texture. Images
are passed as flattened rows, and are reshaped to the model's input shape.
"""

import keras
import matplotlib.pyplot as plt

from skda import FineTuningRegressor, NetworkRegressor
from skda.datasets import make_sprites

X, y = make_sprites(1000, "color", random_state=0)
X_target, y_target = make_sprites(400, "texture", random_state=1)
y, y_target = y[:, 1:], y_target[:, 1:]  # the shape's two coordinates

network = keras.Sequential(
    [
        keras.Input((16, 16, 3)),
        keras.layers.Conv2D(8, 3, strides=2, activation="relu"),
        keras.layers.Flatten(),
        keras.layers.Dense(32, activation="relu"),
        keras.layers.Dense(2),
    ]
)
params = {"model": network, "max_iter": 30, "standardize": False}
models = {
    "source only": NetworkRegressor(**params).fit(X, y),
    "fine-tuned": FineTuningRegressor(**params, fine_tuning_rate=0.003).fit(
        X, y, X_target=X_target[:100], y_target=y_target[:100]
    ),
}
for name, model in models.items():
    print(f"{name:12} R² on the target: {model.score(X_target[100:], y_target[100:]):.2f}")

figure, axes = plt.subplots(1, 6, figsize=(11, 2.4), layout="constrained")
for ax, image in zip(axes, X_target[100:]):
    ax.imshow(image.reshape(16, 16, 3), extent=(0, 1, 1, 0))
    for (name, model), style in zip(models.items(), ["rx", "b+"]):
        ax.plot(*(0.2 + 0.6 * model.predict([image])[0]), style, markersize=14, markeredgewidth=2, label=name)
    ax.set_axis_off()
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)
