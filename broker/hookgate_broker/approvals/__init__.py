"""Approvals and grants: their rules, their rows in the store, and the inbox of approvers."""
