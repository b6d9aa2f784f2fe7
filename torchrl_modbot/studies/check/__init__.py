"""`check_body`: whether a body can stand and walk, before anyone builds it."""
