"""The module panel: the only part that needs the application."""
