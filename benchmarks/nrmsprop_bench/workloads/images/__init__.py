"""Image workloads: their data sets, their networks and their augmentation."""
