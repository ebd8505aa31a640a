"""The broker's sockets, and the gRPC and HTTP services on them."""
