"""Taking a body apart. HTML, Markdown and Jira's and BBCode's markup are read in one pass, since sites mix them."""

import re
from html import unescape
from typing import NamedTuple

# Each alternative starts with a fixed character, which lets the search skip plain text quickly. What is never closed
# runs to the end or has a bounded length, so the time is linear in the body's length.
_MARKUP = re.compile(
    r"""
    < (?: !-- .*? (?: --> | \Z )
        | (?i: script | style | svg ) \b .*? (?: </ (?i: script | style | svg ) > | \Z )
        | (?i: pre ) \b [^<>]* > (?P<html_block> .*? ) (?: </ (?i: pre ) > | \Z )
        | (?i: code ) \b [^<>]* > (?P<html_name> .*? ) (?: </ (?i: code ) > | \Z )
        | [hH][1-6] \b [^<>]* > (?P<html_heading> .{0,200}? ) </ [hH][1-6] >
        | (?: [aA] | (?i: img ) ) \s [^<>]*? :// (?P<html_link> [\w.-]+ ) [^<>]* >
        | [/!?]? [a-zA-Z][\w-]* (?: \s [^<>]* )? /? > )
    | ` (?: `` (?P<fenced> .*? ) (?: ``` | \Z ) | `? (?P<name> [^`\n]{1,200} ) ``? )
    | ~~~ (?P<tildes> .*? ) (?: ~~~ | \Z )
    | \{ (?: (?: code | noformat ) (?: : [^{}\n]* )? \} (?P<jira_block> .*? ) (?: \{ (?: code | noformat ) \} | \Z )
           | (?: html | quote | panel | color ) (?: : [^{}\n]* )? \} )
    | \[ (?: code \] (?P<bb_block> .*? ) (?: \[/code\] | \Z )
           | [xX] \]
           | /? (?: quote | url | img | b | i | u | list | size | color | details ) (?: = [^][\n]* )? \] (?!\() )
    | ! (?: \[ [^][\n]* (?=\]) | [\w-]+ \. (?: png | jpe?g | gif ) [^!\n]{0,100} ! )
    | \] \( (?! https?: ) [^()\s]* \)
    | :// (?P<link> [\w.-]* ) [^\s<>"|)\]]*
    | \n (?: [ ]{0,3} (?: \#{1,6} | h[1-6]\. ) [ ] (?P<heading> [^\n]{1,200} )
           | \*\* (?P<bold> [^\n]{1,200}? ) \*\* :? [ \r]* (?=\n)
           | (?= [-* ]{0,4} (?P<label> [^\W\d] [\w ]{1,30} ) \*{0,2} : \*{0,2} [ ] [^\n]{1,40} (?:\n|\Z) ) )
    """,
    re.VERBOSE | re.DOTALL,
)
_TAG = re.compile(r"<[^<>]*>")
_SHORT_LINE = re.compile(r"\s{0,20}(?:<p>)?([^\s#*`][^\n]{0,39}?)(?:</p>|\r?\n|\Z)")
_SCHEMES = "https", "http", "ftp", "upload"


class Body(NamedTuple):
    prose: str
    code: str
    hosts: list[str]  # of links and images
    fields: list[tuple[str, str]]  # a template's headings and labels, each with its answer if that is one short line


def parse_body(body: str) -> Body:
    r"""Plain text is all prose. Short code within a line is both code and prose, since it often names the subject.

    >>> parsed = parse_body("## Type\nBug\n\nSee <a href='https://www.python.org/x'>this</a> &amp; `print`.")
    >>> parsed.prose.split(), parsed.code, parsed.hosts, parsed.fields
    (['Bug', 'See', 'this', '&', 'print', '.'], 'print', ['python.org'], [('Type', 'Bug')])
    """
    body = "\n" + body
    prose, code, hosts, fields, end = [], [], [], [], 0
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
            fields.append((unescape(content), _answer(body, end)))
        else:
            code.append(unescape(content) if kind.startswith("html") else content)
            if kind.endswith("name") and len(content) <= 60:
                prose.append(content)
    return Body(unescape(" ".join([*prose, body[end:]])), " ".join(code), hosts, fields)


def _answer(body: str, start: int) -> str:
    line = _SHORT_LINE.match(body, start)
    return unescape(_TAG.sub("", line[1])) if line else ""
