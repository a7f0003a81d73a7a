"""Random programs, captured at one size and compared with eager PyTorch at several others."""
