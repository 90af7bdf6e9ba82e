"""Extra trees that each exclude a quarter of the validation rows, so that one fit gives out-of-bag predictions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils.parallel import Parallel, delayed

from ..._numerics.resampling import draw_stratified_indices
from ..._numerics.trees import PackedTrees, TreeArrays, pack_trees
from ..._utils.arrays import Array
from ..._utils.parameters import draw_seed
from .._graph.expression import Expression
from .._graph.operations import average_trees, look_up_rows
from .._graph.trees import apply_trees
from .learners import Learner, TrainingData

N_TREES = 40
MAX_ELEMENTS = 10**7  # of the training matrix
MAX_DEPTH = 64  # only sparse features lead deeper, by splitting off a few rows at a time
MIN_RELEVANCE = 0.15  # columns of lower `TrainingData.relevance` are not split
MAX_LEAVES = 5000  # per tree, approximately


@dataclass(frozen=True, eq=False)
class ExtraTreesLearner(Learner):
    """Extremely randomised trees, stored in a fifth of the memory that scikit-learn's take."""

    splits: PackedTrees
    node_values: Array  # of shape (n_nodes, n_outputs)

    @classmethod
    def fit(cls, data: TrainingData, rng: np.random.Generator) -> tuple[Self, Array]:
        """Return the forest, and for each validation row the mean prediction of the trees that excluded it."""
        columns = np.flatnonzero(np.broadcast_to(data.relevance, data.n_features) >= MIN_RELEVANCE)
        rows, n_features, validation = data.rows, len(columns), data.validation_indices
        others = np.setdiff1d(np.arange(len(rows)), validation)
        n_others = max(0, min(4 * MAX_LEAVES, MAX_ELEMENTS // data.n_features) - len(validation))
        indices = np.concatenate([validation, others[draw_stratified_indices(len(others), n_others, rng)]])
        # Rounding errors break ties between splits. Rounding to float32 makes them independent of the label units.
        y, weight = (values[indices].astype(np.float32).astype(float) for values in (data.y, rows.weight))
        Z = np.asfortranarray(rows[indices][:, columns], np.float32)
        is_excluded = rng.permuted(np.tile(np.arange(N_TREES) % 4 == 0, (len(validation), 1)), axis=1)
        max_features = n_features if n_features <= 12 else int(np.clip(n_features // 3, 10, 20 + np.sqrt(n_features)))
        options = {
            "max_features": max_features,
            "max_depth": MAX_DEPTH,
            "min_samples_split": max(2, 2 * len(Z) // MAX_LEAVES),
        }

        def fit_tree(seed: int, excluded: Array) -> Any:
            tree_weight = weight.copy()
            if len(excluded) < len(Z):
                tree_weight[excluded] = 0
            return ExtraTreeRegressor(random_state=seed, **options).fit(Z, y, tree_weight, check_input=False)

        jobs = (delayed(fit_tree)(draw_seed(rng), np.flatnonzero(mask)) for mask in is_excluded.T)
        trees = Parallel(data.n_jobs, prefer="threads")(jobs)
        forest, Z_validation = cls.from_trees(trees, columns), np.ascontiguousarray(Z[: len(validation)])
        leaves = forest.splits["roots"] + np.column_stack([tree.tree_.apply(Z_validation) for tree in trees])
        return forest, np.einsum("itk,it->ik", forest.node_values[leaves].astype(float), is_excluded) / (N_TREES // 4)

    @classmethod
    def from_trees(cls, estimators: list[Any], columns: Array) -> Self:
        """Pack fitted scikit-learn tree `estimators`, which were grown depth first on the standardised `columns`."""
        trees = [estimator.tree_ for estimator in estimators]
        splits = pack_trees(
            [TreeArrays(tree.children_right, columns[tree.feature.clip(0)], tree.threshold) for tree in trees],
            np.float32,
        )
        return cls(splits, np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float32))

    @property
    def mean_tree_nodes(self) -> float:
        """The mean node count of a tree."""
        return len(self.node_values) / len(self.splits["roots"])

    def build_prediction_graph[T: (Expression, Array)](self, X: T, Z: T) -> tuple[T, dict[str, T]]:
        """Return the mean over the trees for the standardised rows `Z`, and each tree's leaf index and prediction."""
        leaves = apply_trees(Z, self.splits)
        predictions = look_up_rows(self.node_values, leaves)
        return average_trees(predictions), {"leaf_indices": leaves, "tree_predictions": predictions}
