import assistant.archive.models
import assistant.browser.models
import assistant.conversations.models  # noqa: F401
