"""The rules of Mayrun: what may run, who decides, and the record of both."""
