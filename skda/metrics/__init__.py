"""Distances between two samples, and a scorer for a target without labels."""

from ._distances import domain_classifier_score, linear_discrepancy, mmd
from ._scorer import ImportanceWeightedScorer

__all__ = ["ImportanceWeightedScorer", "domain_classifier_score", "linear_discrepancy", "mmd"]
