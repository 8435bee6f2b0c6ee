"""What Ray runs: thin wrappers that place `trials` code on a cluster."""
