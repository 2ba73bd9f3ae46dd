"""HTML reports. They measure nothing."""
