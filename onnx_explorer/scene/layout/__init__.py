"""Layered layout of one group: ranks, then order, then coordinates, then routes."""
