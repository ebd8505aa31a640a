"""What plugins remember between events: labels, counters and values. It is kept in the store."""
