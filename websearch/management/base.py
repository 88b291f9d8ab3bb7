"""The base class of `lense search` and `lense read`."""

import asyncio
from argparse import ArgumentParser
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NoReturn

from lense.accounts.users import get_user_by_name
from lense.core.caller import CONSOLE, Caller
from lense.core.errors import InvalidInputError, LenseError
from lense.management.base import LenseCommand, terminate_process

if TYPE_CHECKING:
    from pydantic import BaseModel

    from websearch.gateway import Gateway


class WebCommand(LenseCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the API's response")
        parser.add_argument("--user", help="act as this user, under their limits (default: the console)")

    def run_operation[Request: BaseModel, Response: BaseModel](
        self,
        operation: Callable[[Gateway, Request], Awaitable[Response]],
        request_type: type[Request],
        username: str | None,
        **fields: Any,
    ) -> Response:
        """Run one of the Evidence API's operations as `username`, or as the console if it is None."""
        from pydantic import ValidationError

        from websearch.gateway import Gateway

        try:
            request = request_type(**fields)
        except ValidationError as error:
            messages = (f"{detail['loc'][0]}: {detail['msg']}" for detail in error.errors())
            raise InvalidInputError("; ".join(messages)) from None
        gateway = Gateway.load_for_caller(Caller(get_user_by_name(username), "cli") if username else CONSOLE)

        async def await_operation() -> Response:
            return await operation(gateway, request)

        try:
            return asyncio.run(await_operation())
        except LenseError as error:
            self.report_errors_and_exit([str(error)])
        except KeyboardInterrupt:
            terminate_process(130)

    def report_errors_and_exit(self, messages: list[str]) -> NoReturn:
        for message in messages:
            self.stderr.write(f"lense: {message}")
        terminate_process(1 if messages else 0)
