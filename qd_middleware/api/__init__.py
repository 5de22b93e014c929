"""The Python API: the pipeline without the proxy."""
