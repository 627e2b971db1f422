"""The step length, schedule and decay of `nrmsprop_auto`, around any direction."""
