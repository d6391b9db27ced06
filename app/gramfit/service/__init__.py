"""One function per call: read, fit, report."""
