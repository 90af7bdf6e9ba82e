"""The source stage: everything that is fitted on the source alone. Its result is a `model.SourceModel`."""
