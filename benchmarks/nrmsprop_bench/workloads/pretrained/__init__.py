"""Fine-tunes of published weights. The lower layers stay frozen, and are computed once."""
