"""The ways in for users: `adapt`, the scikit-learn estimators, and the commands' work on files."""
