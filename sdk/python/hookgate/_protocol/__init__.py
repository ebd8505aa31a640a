"""The contract as plain data, which the SDK shares with the broker and the hosts package.

It is not public. It opens no channel and needs no event loop. This file imports nothing, because
the hook command loads it on every tool call.
"""
