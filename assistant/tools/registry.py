from typing import Any

from assistant.tools import archive, browser
from assistant.tools.base import Tool
from assistant.tools.context import ToolContext
from assistant.tools.settings import ChangeSettingsTool
from assistant.tools.web import WebReadTool, WebSearchTool

_ALL_TOOLS: list[Tool[Any]] = [*archive.TOOLS, WebSearchTool(), WebReadTool(), *browser.TOOLS, ChangeSettingsTool()]
TOOLS = {tool.name: tool for tool in _ALL_TOOLS}


def get_available_tools(context: ToolContext) -> list[Tool[Any]]:
    return [tool for tool in _ALL_TOOLS if tool.is_available(context)]
