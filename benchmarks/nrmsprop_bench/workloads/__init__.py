"""The built-in workloads. They use only what the users of `Workload` have."""
