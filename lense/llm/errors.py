"""ModelError
├── ToolsRejectedError     retry without tools
└── ContextOverflowError   retry with a shorter prompt
"""

from lense.core.errors import LenseError


class ModelError(LenseError):
    outcome = "unavailable"


class ToolsRejectedError(ModelError):
    outcome = "tools_rejected"


class ContextOverflowError(ModelError):
    outcome = "overflow"

    def __init__(self, message: str, context_window: int | None = None) -> None:
        super().__init__(message)
        self.context_window = context_window  # in tokens, if the server reported it
