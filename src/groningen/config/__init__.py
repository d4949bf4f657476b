"""`PipelineConfig`: its defaults and its limits."""
