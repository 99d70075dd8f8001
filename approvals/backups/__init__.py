"""A backup's file, and the rows in it. `approvals.actions.backups` makes and restores one."""
