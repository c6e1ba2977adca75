"""web_fetch: a page as Markdown."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urljoin

from harness.effects import Effect
from harness.errors import ToolError
from harness.events import Json
from harness.tools.arguments import object_schema
from harness.tools.base import Tool, ToolContext, ToolResult
from harness.tools.web import Page, destination, get, parse_html, refuse_secret, untrusted
from harness.workspace import Workspace

_FRAME_ROOM = 300
_MOST_TAGS = 60_000  # converting more takes many seconds


class WebFetchTool(Tool):
    name = "web_fetch"
    description = "Read a web page"
    parameters = object_schema({"url": "string"}, {"offset": "integer"})

    def subject(self, args: Json) -> str:
        url = str(args["url"]).strip()
        scheme = "http" if re.match(r"(?:localhost|127\.0\.0\.1)(?:[:/]|$)", url) else "https"
        return url if "://" in url else f"{scheme}://{url}"

    def effects(self, args: Json, workspace: Workspace) -> Sequence[Effect]:
        # By the parser that will connect, so that no odd spelling is judged as one host and reaches another.
        return [destination(self.subject(args), self.name)]

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        refuse_secret(url := self.subject(args), context)
        page = get(url, context, destination(url, self.name))
        if page.status >= 400:
            raise ToolError(f"The server answered HTTP {page.status}. Check the URL, or use another.")
        if "html" in page.kind and len(tags := page.text.split("<", _MOST_TAGS)) > _MOST_TAGS:
            page = replace(page, text="<".join(tags[:-1]), complete=False)
        text = context.redactor.redact(_markdown(page))
        start = max(0, args.get("offset", 0))
        end = start + max(100, context.limit - _FRAME_ROOM)
        note = "" if page.complete else "\n[The page is too large: only its start was read.]"
        if end < len(text):
            note += f"\n[{len(text) - end} characters are left. For more, call web_fetch with offset={end}]"
        return ToolResult(untrusted(text[start:end] or "(no text)") + note)


def _markdown(page: Page) -> str:
    if "\0" in page.text[:8192] or page.kind.startswith(("image/", "audio/", "video/", "application/pdf")):
        raise ToolError("The URL is a binary file, not a page of text. Use another.")
    if "html" not in page.kind:
        return page.text
    soup = parse_html(page.text)
    body = soup.select_one("main, [role=main]") or soup.body or soup
    for clutter in body.select("head, script, style, template, svg, nav, footer, [hidden], img[src^='data:']"):
        clutter.extract()
    for link in body.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(page.url, link["href"])
    from markdownify import MarkdownConverter

    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        return str(converter.convert_soup(body)).strip()
    except RecursionError:
        raise ToolError("The page is nested too deeply to be read. Use another.") from None
