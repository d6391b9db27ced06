"""What every layer runs on: compilation, threads, limits and the request in hand."""
