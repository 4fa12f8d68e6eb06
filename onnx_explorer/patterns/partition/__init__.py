"""Divide one group into its members: by the scopes in node names first, then by the graph's structure."""
