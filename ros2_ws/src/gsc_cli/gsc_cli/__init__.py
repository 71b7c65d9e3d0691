"""The gsc command."""
