"""What the broker tells about itself: status, metrics and traces."""
