"""The sections of the hedger's reports."""
