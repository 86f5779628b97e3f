"""Builds, tests and times flowgpu beside its peers on a GPU, within one deadline.

Only `worker` needs more than the standard library.
"""
