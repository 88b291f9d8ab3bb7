"""Fake search providers on loopback, each with its provider's wire format."""

from html import escape
from urllib.parse import quote

from tests.fakes.server import FakeResponse, Server


class FakeSearchProvider(Server):
    """`results` is a list of (title, url, snippet), or a function of the query that returns one.

    `fault` is a `FakeResponse` to send instead, or a function of the request that returns one or None.
    `queries` records each query.
    """

    def __init__(self, **options):
        super().__init__(self._handle_request, **options)
        self.results, self.queries, self.fault = [], [], None

    def _handle_request(self, request):
        query = self.get_query(request)
        self.queries.append(query)
        if fault := self.fault(request) if callable(self.fault) else self.fault:
            return fault
        return FakeResponse(self.build_body(request, self.results(query) if callable(self.results) else self.results))

    def get_query(self, request):
        return request.query["q"]


class SearXNG(FakeSearchProvider):
    """In an image search each result's image URL is its URL followed by `.jpg`, as in the other fakes."""

    def build_body(self, request, results):
        rows = [
            {"title": title, "url": url, "content": text, "template": "default.html"} for title, url, text in results
        ]
        if request.query.get("categories") == "images":
            for row in rows:
                image_fields = {"img_src": f"{row['url']}.jpg", "thumbnail_src": f"{row['url']}.small.jpg"}
                row.update(image_fields, template="images.html", resolution="800 x 600")
        return {"query": request.query["q"], "results": rows, "unresponsive_engines": []}


class DuckDuckGo(FakeSearchProvider):
    CHALLENGE = '<html><form id="challenge-form" action="//duckduckgo.com/anomaly.js" method="POST"></form></html>'

    def build_body(self, request, results):
        if request.path == "/":
            return '<script>vqd="4-123"</script>'
        if request.path == "/i.js":
            size = {"width": 800, "height": 600}
            rows = [
                {"title": title, "url": url, "image": f"{url}.jpg", "thumbnail": f"{url}.small.jpg", **size}
                for title, url, _ in results
            ]
            return {"results": rows}
        rows = "".join(self.build_row(*result) for result in results)
        no_results = '<div class="result result--no-result"><div class="no-results">No results.</div></div>'
        return f'<html><body><div id="links" class="results">{rows or no_results}</div></body></html>'

    @staticmethod
    def build_row(title, url, snippet, kind="web-result"):
        link = f"//duckduckgo.com/l/?uddg={quote(url, safe='')}&amp;rut=abc"
        return (
            f'<div class="result {kind}"><div class="links_main result__body">'
            f'<h2 class="result__title"><a class="result__a" href="{link}">{escape(title)}</a></h2>'
            f'<a class="result__snippet" href="{link}">{escape(snippet)}</a></div></div>'
        )


class Brave(FakeSearchProvider):
    def build_body(self, request, results):
        if "/images/" in request.path:
            rows = [
                {
                    "title": title,
                    "url": url,
                    "thumbnail": {"src": f"{url}.small.jpg"},
                    "properties": {"url": f"{url}.jpg", "width": 800, "height": 600},
                }
                for title, url, _ in results
            ]
            return {"type": "images", "results": rows}
        rows = [{"title": title, "url": url, "description": snippet} for title, url, snippet in results]
        return {"type": "search", **({"web": {"results": rows}} if rows else {})}


class Tavily(FakeSearchProvider):
    def get_query(self, request):
        return request.json["query"]

    def build_body(self, request, results):
        return {"results": [{"title": title, "url": url, "content": snippet} for title, url, snippet in results]}


class Exa(Tavily):
    def build_body(self, request, results):
        return {"results": [{"title": title, "url": url, "highlights": [snippet]} for title, url, snippet in results]}


class Serper(FakeSearchProvider):
    def get_query(self, request):
        return request.json["q"]

    def build_body(self, request, results):
        return {"organic": [{"title": title, "link": url, "snippet": snippet} for title, url, snippet in results]}


class OpenAI(FakeSearchProvider):
    def get_query(self, request):
        return request.json["input"]

    def build_body(self, request, results):
        text, annotations = "", []
        for title, url, snippet in results:
            text += f"- {snippet} "
            start, tracked_url = len(text), f"{url}{'&' if '?' in url else '?'}utm_source=openai"
            text += f"([source]({tracked_url}))"
            annotations.append(
                {
                    "type": "url_citation",
                    "url": tracked_url,
                    "title": title,
                    "start_index": start,
                    "end_index": len(text),
                }
            )
            text += "\n"
        message = {"type": "message", "content": [{"type": "output_text", "text": text, "annotations": annotations}]}
        output = [{"type": "web_search_call", "status": "completed"}, message]
        return {"status": "completed", "output": output, "usage": {"input_tokens": 8000, "output_tokens": 500}}
