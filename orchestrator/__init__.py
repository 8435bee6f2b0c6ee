"""The driver: it plans a sweep, runs what is missing on Ray, and publishes the results."""

__version__ = "0.3.0"
