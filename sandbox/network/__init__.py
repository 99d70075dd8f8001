"""Network by approval: one run reaches the hosts that a person granted, through its own proxy."""
