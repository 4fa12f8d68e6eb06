"""Checking, summarising and comparing models without running them."""
