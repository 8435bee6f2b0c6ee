"""MLflow, as a view of an output directory."""
