"""The C-SVC solver. ``dual`` states the problem and ``descent`` has the main loop."""
