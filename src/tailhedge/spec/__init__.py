"""Declarations: one class serves the Python API, the spec file and the saved run."""
