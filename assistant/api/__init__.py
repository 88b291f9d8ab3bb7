"""The REST API and the OpenAI-compatible API. The routers hold no business logic."""

from ninja import Router

router = Router()
for module_name in ("conversations", "citations", "documents", "browser", "openai"):
    router.add_router("", f"assistant.api.{module_name}.router")
