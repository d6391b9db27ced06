"""What only `gramfit serve` does: running uvicorn and tuning the process."""
