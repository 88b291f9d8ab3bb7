"""The actions and shared outcomes of ledger rows."""

from enum import StrEnum

UNFINISHED = "unfinished"  # the outcome on an intent row
CACHED, REFUSED = "cached", "refused"


class LedgerAction(StrEnum):
    label: str
    description: str

    def __new__(cls, value: str, label: str = "", description: str = "") -> LedgerAction:
        action = str.__new__(cls, value)
        action._value_, action.label, action.description = value, label, description
        return action

    WEB_SEARCH = "web.search", "Search", "A web search, with its provider and the number of results."
    WEB_READ = "web.read", "Page read", "A page or online PDF, with its host."
    MODEL_CALL = "model.call", "Model call", "A request to a model, with its name and tokens."
    APPROVAL = "approval", "Approval", "A call that waited for approval, or the user's decision, with the tool's name."
    BROWSER_ACTION = "browser.action", "Browser action", "A step in a user's own browser, with its host."
    SETTINGS_CHANGE = "settings.change", "Settings change", "The keys of changed settings, or a changed price or cap."
    ARCHIVE_IMPORT = "archive.import", "Documents added", "Documents added to a user's archive."
    ARCHIVE_DELETE = "archive.delete", "Documents deleted", "Documents deleted from a user's archive."
    ACCOUNT = "account", "Account", "A sign-in, or a change to a user, their groups or their tokens."
    LEDGER_EXPORT = "ledger.export", "Ledger export", "A user exported the ledger."
    LEDGER_RETENTION = "ledger.retention", "Retention", "Old rows were removed, up to the row named."


ACTION_LABELS = {action.value: action.label for action in LedgerAction}
# A row with one of these actions and no call id sent no request: it was a cache hit, or Lense rejected it.
OUTBOUND_ACTIONS = (
    LedgerAction.WEB_SEARCH,
    LedgerAction.WEB_READ,
    LedgerAction.MODEL_CALL,
    LedgerAction.BROWSER_ACTION,
)
