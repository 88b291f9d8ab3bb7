from argparse import ArgumentParser
from typing import Any

from websearch.management.base import WebCommand


class Command(WebCommand):
    help = "Read web pages or online PDFs as Markdown."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("urls", nargs="+", metavar="URL")
        parser.add_argument("--find", metavar="WORDS", help="keep only the passages about this")
        parser.add_argument("--max-chars", type=int, metavar="N", help="default: web.read_chars")
        parser.add_argument("--method", dest="fetch_method", metavar="auto|http|browse|vision")
        super().add_arguments(parser)

    def handle(self, *, user: str | None, json: bool, **options: Any) -> None:
        from websearch.evidence.fetch import fetch_urls
        from websearch.evidence.schemas import FetchRequest

        fields = {name: options[name] for name in ("urls", "find", "max_chars", "fetch_method")}
        response = self.run_operation(fetch_urls, FetchRequest, user, **fields)
        if json:
            self.stdout.write(response.model_dump_json(indent=2))
        elif response.pages:
            self.stdout.write("\n\n".join(f"{page.title}\n{page.url}\n\n{page.text}" for page in response.pages))
        self.report_errors_and_exit([f"{page.url}: {page.reason}" for page in response.failed])
