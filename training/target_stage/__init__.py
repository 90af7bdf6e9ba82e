"""Training of the hypernetwork of the target stage: ``python -m training.target_stage.train``."""
