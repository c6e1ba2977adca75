"""web_search: DuckDuckGo's plain HTML page, or the user's own SearXNG."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode

from harness.effects import Decision
from harness.errors import ToolError
from harness.events import Json
from harness.tools.arguments import object_schema
from harness.tools.base import Tool, ToolContext, ToolResult
from harness.tools.web import Page, destination, get, parse_html, refuse_secret, untrusted

DUCKDUCKGO = "https://html.duckduckgo.com/html/"
_MOST_RESULTS = 6
_LONGEST_QUERY = 500


class _Hit(NamedTuple):
    title: str
    url: str
    snippet: str


class WebSearchTool(Tool):
    name = "web_search"
    description = "Search the web"
    parameters = object_schema({"query": "string"})

    def __init__(self, searxng: str | None) -> None:
        self._searxng = searxng and f"{searxng.rstrip('/').removesuffix('/search')}/search"

    def subject(self, args: Json) -> str:
        return str(args["query"])

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        if not 0 < len(query := args["query"].strip()) <= _LONGEST_QUERY:
            raise ToolError("Give a query of a few words.")
        refuse_secret(query, context)
        engine = destination(self._searxng or DUCKDUCKGO)
        # Allowing the search allows its engine, unless a rule denies that host.
        if context.policy.net(engine.host, engine.port) == Decision.DENY and not context.may_reach(engine):
            raise ToolError(f"The rules deny {engine.host}, the search engine. Go on without searching.")
        if self._searxng:
            url = f"{self._searxng}?{urlencode({'q': query, 'format': 'json'})}"
            hits = _searxng_hits(get(url, context, engine, trusted=True))
        else:
            hits = _duckduckgo_hits(get(f"{DUCKDUCKGO}?{urlencode({'q': query})}", context, engine))
        rows = [
            "\n".join(" ".join(context.redactor.redact(part).split())[:400] for part in hit)
            for hit in islice(hits, _MOST_RESULTS)
        ]
        return ToolResult(untrusted("\n\n".join(rows)) if rows else "No results. Try other words.")


def _searxng_hits(page: Page) -> Iterator[_Hit]:
    try:
        for result in json.loads(page.text)["results"]:
            yield _Hit(*(str(result.get(key) or "") for key in ("title", "url", "content")))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ToolError(
            f"SearXNG answered HTTP {page.status}, with no results in JSON. "
            "Tell the user to check agent.searxng, and that json is in search.formats in its settings.yml."
        ) from None


def _duckduckgo_hits(page: Page) -> Iterator[_Hit]:
    if page.status != 200:
        raise ToolError(f"DuckDuckGo turned the search away (HTTP {page.status}). Go on without it.")
    for result in parse_html(page.text).select(".result:not(.result--ad)"):
        if title := result.select_one("a.result__a[href]"):
            link = title["href"]
            snippet = "".join(part.get_text() for part in result.select(".result__snippet"))
            yield _Hit(title.get_text(), parse_qs(link.partition("?")[2]).get("uddg", [link])[0], snippet)
