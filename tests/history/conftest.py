from state.conftest import postgres, url

__all__ = ["postgres", "url"]
