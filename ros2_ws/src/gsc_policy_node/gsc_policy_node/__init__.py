"""The 100 Hz policy node."""
