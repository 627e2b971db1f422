"""The field: small jobs of many kinds, on which an optimizer must not fail."""
