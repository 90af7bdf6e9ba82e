"""Feature-based adaptation: estimators that transform the features, and then fit any regressor."""
