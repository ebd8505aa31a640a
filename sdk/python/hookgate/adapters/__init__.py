"""Connects agents to a broker. Import the module for yours: function, langchain or pydantic_ai."""
