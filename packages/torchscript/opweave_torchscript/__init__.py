"""opweave's reader of TorchScript, with the libtorch that it needs. There is nothing here to call."""
