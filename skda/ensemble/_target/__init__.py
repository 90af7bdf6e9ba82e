"""The target stage: a correction of the source's predictions by the target's labels. Its result is a `TargetFit`."""
