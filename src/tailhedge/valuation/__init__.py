"""The value and greeks of a contract, from the state of the market."""
