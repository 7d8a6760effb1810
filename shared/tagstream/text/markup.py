"""Taking a body apart. HTML, Markdown and Jira's and BBCode's markup are read in one pass, since sites mix them."""

import re
from html import unescape
from typing import NamedTuple

_ELEMENTS = (
    "a|abbr|article|aside|b|big|blockquote|body|br|caption|center|cite|dd|del|details|div|dl|dt|em|figcaption|figure"
    "|font|footer|h[1-6]|head|header|hr|html|i|ins|kbd|li|main|mark|ol|p|q|s|samp|section|small|span|strike|strong|sub"
    "|summary|sup|table|tbody|td|tfoot|th|thead|tr|tt|u|ul|var|o:p"
)
_UNREAD, _NAME = "(?i: script | style | svg )", r"[a-zA-Z][\w:-]*+"
_REST = r"""(?: ="[^"<]*+" | ='[^'<]*+' | [^<>] )*+"""  # of a tag
_HTML = rf"""
    < (?: !-- .*? (?: --> | \Z )
        | {_UNREAD} (?=[\s>]) [^<]*+ (?: < (?! /? {_UNREAD} [\s>] ) [^<]*+ )*+ </ {_UNREAD} \s* >
        | (?i: pre ) (?: \s {_REST} )? > (?P<html_block> .*? ) (?: </ (?i: pre ) \s* > | \Z )
        | (?i: code ) (?: \s {_REST} )? > (?P<html_name> .*? ) (?: </ (?i: code ) \s* > | \Z )
        | [hH][1-6] (?: \s {_REST} )? > (?P<html_heading> .{{0,200}}? ) </ [hH][1-6] >
        | (?: [aA] | (?i: img ) ) \s (?> [^<>]*? :// ) (?P<html_link> [\w.-]++ ) {_REST} >
        | (?: [/!?] {_NAME} | (?i: {_ELEMENTS} ) | {_NAME} (?=[\s/]) ) (?: \s {_REST} )? /? > )  # not List<String>
"""
# Each alternative starts with a fixed character, which lets the search skip plain text quickly. What is never closed
# runs to the end, to the next of its kind or for a bounded length, so the time is about linear in the body's length.
_MARKUP = re.compile(
    _HTML
    + r"""
    | ` (?: `` (?P<fenced> .*? ) (?: ``` | \Z ) | `? (?P<name> [^`\n]{1,200} ) ``? )
    | \{ (?: (?: code | noformat ) (?: : [^{}\n]*+ )? \} (?P<jira_block> .*? ) (?: \{ (?: code | noformat ) \} | \Z )
           | (?: html | quote | panel | color ) (?: : [^{}\n]*+ )? \} )
    | \[ (?: (?i: code ) \] (?P<bb_block> .*? ) (?: \[/ (?i: code ) \] | \Z )
           | [xX] \]
           | /? (?i: b | center | color | details | font | i | img | left | list | quote | right | s | size | spoiler
                   | table | td | tr | u | url | wrap ) (?: = [^][\n]*+ )? \] (?!\() )
    | ! (?: \[ [^][\n]*+ (?=\]) | [\w-]++ \. (?: png | jpe?g | gif ) [^!\n]{0,100} ! )
    | \] \( (?! https?: ) [^()\s]*+ \)
    | :// (?P<link> [\w.-]* ) [^\s<>"|)\]]*
    | \n (?: [ ]{0,3} (?: \#{1,6} | h[1-6]\. ) [ ] (?P<heading> [^\n]{1,200} )
           | ~~~ (?P<tildes> .*? ) (?: \n~~~ | \Z )
           | \*\* (?P<bold> [^\n]{1,200}? ) \*\* :? [ \r]* (?=\n)
           | (?= [-* ]{0,4} (?P<label> [^\W\d] [\w ]{1,30} ) \*{0,2} : \*{0,2} [ ] [^\n]{1,40} (?:\n|\Z) ) )
    """,
    re.VERBOSE | re.DOTALL,
)
_HUGE_REFERENCE = re.compile(r"&#\d{10,}")  # no character, and `unescape` fails on thousands of digits
_TAG = re.compile(r"<[^<>]*>")
_SHORT_LINE = re.compile(r"\s{0,20}(?:<p>)?([^\s#*`][^\n]{0,39}?)(?:</p>|\r?\n|\Z)")
_TITLE_LENGTH = 100
_SCHEMES = "https", "http", "ftp", "upload"


class Body(NamedTuple):
    prose: str
    code: str
    hosts: list[str]  # of links and images
    fields: list[tuple[str, str]]  # a template's headings and labels, each with its answer if that is one short line
    headings: str  # their words

    def as_title(self) -> str:
        """The start of its words, which serves a post that has no title."""
        words = self.prose.strip() or self.headings.strip() or self.code.strip() or " ".join(self.hosts)
        return start_of(words, _TITLE_LENGTH)


def start_of(text: str, length: int) -> str:
    """With single spaces, and without a word that is cut in two. An ellipsis marks a cut."""
    text = " ".join(text.split(maxsplit=length))
    return text if len(text) <= length else text[: max(text.rfind(" ", 0, length), length - 30)] + "…"


def parse_body(body: str) -> Body:
    r"""Plain text is all prose. Short code within a line is both code and prose, since it often names the subject.

    >>> parsed = parse_body("## Type\nBug\n\nSee <a href='https://www.python.org/x'>this</a> &amp; `print`.")
    >>> parsed.prose.split(), parsed.code, parsed.hosts, parsed.fields
    (['Bug', 'See', 'this', '&', 'print', '.'], 'print', ['python.org'], [('Type', 'Bug')])
    """
    body = "\n" + _HUGE_REFERENCE.sub(" ", body)
    prose, code, hosts, fields, headings, end = [], [], [], [], [], 0
    for match in _MARKUP.finditer(body):
        prose.append(body[end : match.start()])
        end = match.end()
        if (kind := match.lastgroup) is None:
            continue
        content = match[kind]
        if kind.startswith("html"):
            content = _TAG.sub(" ", content)
        if kind.endswith("link"):
            hosts.append(content.lower().removeprefix("www.").rstrip("."))
            for scheme in _SCHEMES:
                prose[-1] = prose[-1].removesuffix(scheme)
        elif kind == "label":
            fields.append((content, _answer(body, body.index(" ", body.index(":", end)))))
        elif kind.endswith(("heading", "bold")):
            fields.append((heading := unescape(content), _answer(body, end)))
            headings.append(heading)
        else:
            code.append(unescape(content) if kind.startswith("html") else content)
            if kind.endswith("name") and len(content) <= 60:
                prose.append(content)
    return Body(unescape(" ".join([*prose, body[end:]])), " ".join(code), hosts, fields, " ".join(headings))


def _answer(body: str, start: int) -> str:
    line = _SHORT_LINE.match(body, start)
    return unescape(_TAG.sub("", line[1])) if line else ""
