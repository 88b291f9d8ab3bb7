"""The supported model providers."""

from dataclasses import dataclass

CHAT_COMPLETIONS_MODULE = "lense.llm.chat_completions"


@dataclass(frozen=True)
class ModelProvider:
    label: str
    default_base_url: str = ""  # used if the base_url setting is empty
    module: str = CHAT_COMPLETIONS_MODULE  # defines `stream_response` and `list_models`
    requires_api_key: bool = False
    search_model_pattern: str = ""  # matches the models that support provider-side search together with function tools

    @property
    def is_vendor(self) -> bool:
        return self.module != CHAT_COMPLETIONS_MODULE


PROVIDERS = {
    "openai-compatible": ModelProvider("OpenAI-compatible server"),
    "ollama": ModelProvider("Ollama", "http://localhost:11434/v1"),
    "llama.cpp": ModelProvider("llama.cpp", "http://localhost:8080/v1"),
    "vllm": ModelProvider("vLLM", "http://localhost:8000/v1"),
    "lm-studio": ModelProvider("LM Studio", "http://localhost:1234/v1"),
    "openrouter": ModelProvider("OpenRouter", "https://openrouter.ai/api/v1", requires_api_key=True),
    "openai": ModelProvider("OpenAI", "https://api.openai.com/v1", "lense.llm.vendors.openai", True, "."),
    "anthropic": ModelProvider("Anthropic", "https://api.anthropic.com", "lense.llm.vendors.anthropic", True, "."),
    "gemini": ModelProvider(
        "Gemini",
        "https://generativelanguage.googleapis.com",
        "lense.llm.vendors.gemini",
        True,
        r"gemini-([3-9]|\d\d)",
    ),
}
