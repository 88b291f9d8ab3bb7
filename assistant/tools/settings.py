"""`change_settings`: only for admins, only for settings with `is_editable_by_tool`, and always with approval."""

import json

from pydantic import Field

from activity.actions import LedgerAction
from assistant.approvals.policy import PolicyDecision
from assistant.tools.base import Tool, ToolArguments, ToolPlan, ToolResult
from assistant.tools.context import ToolContext
from lense.config.registry import SETTINGS, find_setting
from lense.config.store import save_settings
from lense.core import database
from lense.core.errors import ForbiddenError, InvalidInputError
from lense.llm.messages import ToolSpec


class ChangeSettingsArguments(ToolArguments):
    key: str
    value: str | bool | int = Field(description="For example true")


class ChangeSettingsTool(Tool[ChangeSettingsArguments]):
    name = "change_settings"
    description = "Change one of Lense's settings, when the user asks for that. web.enabled turns the web on."
    ledger_action = LedgerAction.SETTINGS_CHANGE
    is_sequential = True
    arguments_type = ChangeSettingsArguments

    @property
    def spec(self) -> ToolSpec:
        keys = [key for key, setting in SETTINGS.items() if setting.is_editable_by_tool and not setting.is_secret]
        properties = {"key": {"type": "string", "enum": keys}, "value": {"type": "string"}}
        schema = {"type": "object", "properties": properties, "required": [*properties]}
        return ToolSpec(self.name, self.description, schema)

    def is_available(self, context: ToolContext) -> bool:
        return context.caller.is_admin and "settings" in context.caller.scopes and context.question.is_interactive

    def format_label(self, arguments: ChangeSettingsArguments, *, done: bool = False) -> str:
        return f"{'Changed' if done else 'Change'} {arguments.key} to {json.dumps(arguments.value)}"

    async def plan_call(
        self, context: ToolContext, arguments: ChangeSettingsArguments
    ) -> ToolPlan[ChangeSettingsArguments]:
        setting = find_setting(arguments.key)
        if setting.is_secret or not setting.is_editable_by_tool:
            raise ForbiddenError(f"{setting.key} can be changed only on the settings page.")
        old_value, new_value = context.config[setting], setting.parse_value(arguments.value)
        if old_value == new_value:
            raise InvalidInputError(f"{setting.key} is {json.dumps(new_value)} already.")
        return ToolPlan(
            ChangeSettingsArguments(key=setting.key, value=new_value),
            PolicyDecision("Settings apply to everyone, so Lense always asks."),
            approval_prompt=f"Change the setting “{setting.label}”?",
            approval_subject=f"{setting.key}: {json.dumps(old_value)} → {json.dumps(new_value)}",
        )

    async def execute_call(self, context: ToolContext, arguments: ChangeSettingsArguments) -> ToolResult:
        await database.run_in_writer_pool(save_settings, {arguments.key: arguments.value}, caller=context.caller)
        return ToolResult("The setting was changed.")
