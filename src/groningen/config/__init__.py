"""The defaults, checks and file formats of `PipelineConfig`, and helpers that read it."""
