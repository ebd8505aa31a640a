"""LiteLLM's generic guardrail API: what its gateway sends, and what it does with a reply."""
