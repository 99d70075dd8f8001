"""Sandboxes as Docker containers, and the network and proxy of a run that is granted hosts."""
