"""The machine and the process: memory, versions, and the other hosts of a job."""
