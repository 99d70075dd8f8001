"""A whole backend, which test_new_backend.py copies into sandbox/backends/."""
