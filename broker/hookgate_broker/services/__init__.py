"""The broker's services: thin translations between the wire and the core."""
