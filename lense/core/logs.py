"""JSON Lines logging that omits queries, URL paths, page text and keys."""

import json
import logging
import traceback
from datetime import UTC, datetime

from lense.core.errors import InvalidInputError

PROJECT_PACKAGES = ("lense", "activity", "websearch", "assistant")


class JsonFormatter(logging.Formatter):
    """Replaces a library's message, which may contain URLs and arguments, with its source location.

    An exception's message may also contain user data, so only its type and stack are logged.
    """

    def format(self, record: logging.LogRecord) -> str:
        is_project_logger = record.name.startswith(PROJECT_PACKAGES)
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage()
            if is_project_logger
            else f"{record.module}.{record.funcName}:{record.lineno}",
            **getattr(record, "facts", {}),
        }
        if record.exc_info and record.exc_info[0]:
            entry["error"] = record.exc_info[0].__name__
            frames = traceback.extract_tb(record.exc_info[2])
            entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(entry, default=str)


def configure_logging(options: dict[str, str]) -> None:
    level = options["level"].upper()
    if level not in logging.getLevelNamesMapping():
        raise InvalidInputError("LENSE_LOG_LEVEL must be debug, info, warning or error.")
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    django_logger = logging.getLogger("django")
    django_logger.handlers.clear()
    django_logger.setLevel(logging.ERROR)
    for package in PROJECT_PACKAGES:
        logging.getLogger(package).setLevel(level)
