"""Which artery it is: names, sides and landmarks."""
