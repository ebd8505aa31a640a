"""The database that keeps what must outlive a process: SQLite, or PostgreSQL for several brokers.

This layer runs transactions. The layers above it own the queries.
"""
