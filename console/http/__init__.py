"""What pages and the API share: the handler, middleware, downloads and status codes."""
