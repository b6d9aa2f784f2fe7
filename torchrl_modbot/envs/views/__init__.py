"""Other interfaces to an env: one agent for each leg, and chunks of actions."""
