"""The contract between a model and the training loop."""
