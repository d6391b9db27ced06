"""The Python interface: from objects to a request, and from its reply to objects."""
