"""One experiment in plain PyTorch. Nothing here imports Ray or MLflow."""
