"""The stages that need Ray."""
