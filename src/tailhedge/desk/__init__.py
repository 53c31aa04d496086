"""The desk: a daily hedge decision inside hard limits, journalled and replayable."""
