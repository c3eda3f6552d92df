"""Runs each step as a job on a Slurm cluster, from a login node, over the shared file system."""
