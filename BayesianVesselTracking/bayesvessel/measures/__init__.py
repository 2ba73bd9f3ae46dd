"""What is wrong with an artery: grades, plaque and shape."""
