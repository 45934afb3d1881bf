"""From photographs to training batches."""
