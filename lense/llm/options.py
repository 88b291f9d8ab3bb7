from lense.config import field_types
from lense.config.registry import Probe, Setting, SettingsSection
from lense.llm.slots import MAIN_SLOT, MODEL_SLOTS, NO_PROVIDER, SECOND_SLOT

_SLOT_TITLES = {slot.id: slot.title for slot in MODEL_SLOTS.values()}

FALLBACK_MODELS: Setting[list[str]] = Setting(
    "ai.fallbacks",
    field_types.ListType(field_types.ChoiceType(_SLOT_TITLES).parse_value, separators=r"(?i)[\s,;]+(?:model\b)?"),
    [],
    "When a model fails, try",
    "Any of main, second, third and fourth, in order. The whole conversation goes to the model that takes over, "
    "so list a hosted one only if that is acceptable.",
    is_visible=SECOND_SLOT.has_provider,
    get_suggestions=lambda config: [slot.id for slot in MODEL_SLOTS.values() if slot.is_configured(config)],
)
VISION_MODEL = Setting(
    "ai.vision_model",
    field_types.ChoiceType({NO_PROVIDER: "None", **_SLOT_TITLES}),
    "main",
    "Model for images",
    "Reads scanned PDFs and screenshots, where the web settings allow that.",
    group="Advanced",
    is_visible=MAIN_SLOT.has_provider,
)

SECTION = SettingsSection(
    "ai",
    "AI assistant",
    "Models",
    "The language models that write answers.",
    [*(setting for slot in MODEL_SLOTS.values() for setting in slot.settings), FALLBACK_MODELS, VISION_MODEL],
    probes=[
        Probe("Test", "assistant.diagnostics.probe_models", MAIN_SLOT.has_provider, runs_on_save=True),
        Probe("List models", "assistant.diagnostics.list_models", MAIN_SLOT.has_provider),
    ],
    order=10,
)
