"""The matrix rule: the direction of `nrmsprop_soap` and of `nrmsprop_auto`."""
