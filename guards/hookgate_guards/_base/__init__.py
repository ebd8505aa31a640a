"""What every guard needs: its entry in the config, and its settings."""
