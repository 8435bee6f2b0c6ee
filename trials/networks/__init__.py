"""Pretrained networks, and the hardware that runs them."""
