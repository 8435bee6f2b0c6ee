"""M2DF §3.3, without torch."""
