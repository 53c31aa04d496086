"""The hedger: marks, the rollout, policies, tuning, training and scoring."""
