"""scikit-learn estimators of tables, with their Pipelines and wrappers."""
