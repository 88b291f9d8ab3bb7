from lense.config.field_types import BooleanType, IntegerType
from lense.config.registry import Setting, SettingsSection

BROWSER_ENABLED = Setting(
    "ai.browser",
    BooleanType(),
    True,
    "Let the assistant use users' browsers",
    "Only through a paired extension, on the sites that each user allows, while its panel is open.",
)
BROWSER_STEPS = Setting(
    "ai.browser_steps",
    IntegerType(minimum=1, maximum=200),
    25,
    "Actions per answer",
    "Each read, click, key and import is one.",
)

SECTION = SettingsSection(
    "browser",
    "AI assistant",
    "Browser",
    "Reading and acting on sites where a user is signed in.",
    (BROWSER_ENABLED, BROWSER_STEPS),
    order=30,
)
