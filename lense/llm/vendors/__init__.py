"""OpenAI, Anthropic and Gemini, through pydantic-ai. Importing this takes a second or two: do it on a thread."""

import os

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"  # disables its daily version check request
os.environ["PYDANTIC_AI_NO_BANNER"] = "1"
