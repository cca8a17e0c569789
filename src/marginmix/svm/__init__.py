"""The scikit-learn estimators: they validate, then delegate."""
