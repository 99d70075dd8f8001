"""What every HTTP request passes through, and what pages and the API share."""
