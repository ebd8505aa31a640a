"""gRPC plumbing that the SDK shares with the broker and the hosts package. It is not public."""
