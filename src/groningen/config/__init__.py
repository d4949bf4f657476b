"""The defaults, checks and file formats of `PipelineConfig`, and questions about it."""
