"""Networks, with the normaliser inside."""
