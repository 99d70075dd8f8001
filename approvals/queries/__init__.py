"""Questions that actions and pages ask of the database. Nothing here changes it."""
