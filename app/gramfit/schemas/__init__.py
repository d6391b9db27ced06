"""The request and reply documents, which also define the OpenAPI schema."""
