"""`ox.compare` with a PyTorch module on one side. torch is imported only by whoever passes one."""
