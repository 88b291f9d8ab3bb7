from lense.config.field_types import IntegerType, MoneyType
from lense.config.registry import Setting, SettingsSection

DAILY_SEARCHES = Setting("web.daily_searches", IntegerType(), 500, "Searches a day", "For each user. 0 is no limit.")
MONTHLY_SEARCHES = Setting(
    "web.monthly_searches", IntegerType(), 0, "Searches a month", "For each user. 0 is no limit."
)
DAILY_SPEND = Setting(
    "activity.daily_spend",
    MoneyType(),
    0.0,
    "Spend a day",
    "For each user, in US dollars, estimated from the prices of searches and models. 0 is no limit.",
)
MONTHLY_SPEND = Setting(
    "activity.monthly_spend", MoneyType(), 0.0, "Spend a month", "For each user, in US dollars. 0 is no limit."
)
RETENTION_DAYS = Setting(
    "activity.keep_days",
    IntegerType(maximum=36_500),
    365,
    "Days to keep the ledger",
    "Older rows are deleted permanently. 0 keeps them all.",
)

SECTION = SettingsSection(
    "limits",
    "Organisation",
    "Limits and retention",
    "What each user may use, and how long the ledger is kept. Days and months start at midnight UTC.",
    (DAILY_SEARCHES, MONTHLY_SEARCHES, DAILY_SPEND, MONTHLY_SPEND, RETENTION_DAYS),
    order=70,
)
