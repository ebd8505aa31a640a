"""The plugin's side of the SDK. Only the names that `hookgate` exports are public."""
