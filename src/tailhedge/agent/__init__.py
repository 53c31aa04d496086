"""The BUY/SELL/HOLD agent: its environment, its audited reward, and deep Q-learning."""
