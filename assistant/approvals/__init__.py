"""The approval policy: which tool calls need the user's approval, and how their arguments are shown."""
