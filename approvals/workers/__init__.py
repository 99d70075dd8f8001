"""What goes on in the background. `schedule.py` lists every job."""
