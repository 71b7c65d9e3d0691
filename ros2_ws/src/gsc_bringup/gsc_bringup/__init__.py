"""The node graph and its launch files."""
