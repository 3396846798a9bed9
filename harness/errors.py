class UsageError(Exception):
    """The run cannot take place. The message gives the cause and the remedy."""
