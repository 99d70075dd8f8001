"""What runs in the ipykernel's own process. Cells can change it, so nothing trusts it."""
