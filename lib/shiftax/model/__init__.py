"""The fitted `Model`: how a problem becomes one, and how it is saved and loaded."""
