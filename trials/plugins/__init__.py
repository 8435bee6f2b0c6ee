"""The names of models, strategies and metrics, and the user's code that adds to them."""
