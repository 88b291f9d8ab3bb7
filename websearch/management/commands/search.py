from argparse import ArgumentParser
from typing import Any

from websearch.management.base import WebCommand


class Command(WebCommand):
    help = "Search the web."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("words", nargs="+", metavar="QUERY")
        parser.add_argument("--time-range", metavar="day|week|month|year")
        parser.add_argument("--site", action="append", dest="sites", metavar="DOMAIN", help="only here; repeatable")
        parser.add_argument("--language", help="such as en")
        parser.add_argument("--max-results", type=int, metavar="N", help="default: 10")
        super().add_arguments(parser)

    def handle(self, *, words: list[str], user: str | None, json: bool, **options: Any) -> None:
        from websearch.evidence.schemas import SearchRequest
        from websearch.evidence.search import search_pages

        fields = {name: options[name] for name in ("time_range", "sites", "language", "max_results")}
        response = self.run_operation(search_pages, SearchRequest, user, query=" ".join(words), **fields)
        has_succeeded = response.outcome in ("found", "empty")
        if json:
            self.stdout.write(response.model_dump_json(indent=2))
        elif has_succeeded:
            entries = (
                f"{number}. {result.title}\n   {result.url}\n   {result.snippet}"
                for number, result in enumerate(response.results, 1)
            )
            self.stdout.write("\n\n".join(entries) or response.message)
        self.report_errors_and_exit([] if has_succeeded else [response.message])
