from lense.accounts.models import Identity, Token
from lense.config.models import StoredSetting
from lense.core.models import Installation

__all__ = ["Identity", "Installation", "StoredSetting", "Token"]
