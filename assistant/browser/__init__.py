"""The server side of the browser extension, whose code is in static/extension/."""
