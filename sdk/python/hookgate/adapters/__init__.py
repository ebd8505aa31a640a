"""Connects agents to a broker. Import the module for your framework, or `function`."""
