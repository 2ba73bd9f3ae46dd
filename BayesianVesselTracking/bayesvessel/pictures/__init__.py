"""PNG pictures of results."""
