"""What runs in a fork server, and in the interpreters that it forks."""
