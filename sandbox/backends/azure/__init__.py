"""Runs code in Azure Container Apps dynamic sessions."""
