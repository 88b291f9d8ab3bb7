"""The platform: settings, accounts, encrypted secrets, the worker and the model clients."""

__version__ = "0.1.0"
