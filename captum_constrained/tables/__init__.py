"""DataFrames, Pipelines and column types, to and from numbers."""
