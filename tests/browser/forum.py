"""A site's own form with a tag box, on another origin than Tagstream and with a publishable key."""

import threading
import uuid
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Edit</title>
<meta name="viewport" content="width=device-width">
<script src="{server}/tag-box.js" {loading}></script>
<main><h1>Edit</h1><form action="saved.html">
<fieldset id="around"><label for="tags">Tags</label>{markup}</fieldset>
<button id="save">Save</button><button type="reset">Reset</button>
<input id="title" aria-label="Title"><textarea id="body" aria-label="Body"></textarea>
<div id="editor" contenteditable></div>
<select id="category" aria-label="Category"><option></option><option>Drinks</option></select>
<fieldset id="kinds"><input type="radio" name="kind" value="Bug" aria-label="Bug"></fieldset></form></main>"""
ENHANCED = """<tag-box {box}><input id="tags" name="tags" value='rye,"food, drink"'></tag-box>"""
EMPTY = """<tag-box {box}><input id="tags" name="tags"></tag-box>"""


class Forum:
    def __init__(self, server, folder, origin):
        self._server, self._folder, self._origin = server, folder, origin
        name = uuid.uuid4().hex
        secret, self._key = server.make_key(name), server.make_key(name, origin)
        self.site = server.site(name, secret).teach()
        (folder / "saved.html").write_text("<!doctype html><title>Saved</title>")

    def open(self, page, markup=ENHANCED, loading="", server=None, wait_until="load"):
        """`{box}` in the markup stands for the attributes that every box has."""
        box = f'for="title" body="body" category="category" site="{self.site.name}" key="{self._key}"'
        html = PAGE.format(server=server or self._server.url, loading=loading, markup=markup.format(box=box))
        (self._folder / (name := f"{uuid.uuid4().hex}.html")).write_text(html, "utf-8")
        page.goto(f"{self._origin}/{name}", wait_until=wait_until)


@contextmanager
def running_forum(server, folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as pages:
        forum = Forum(server, folder, f"http://127.0.0.1:{pages.server_port}")
        threading.Thread(target=pages.serve_forever, args=(0.05,)).start()
        try:
            yield forum
        finally:
            pages.shutdown()


def submitted(page, name="tags"):
    """What the form would send now."""
    return page.evaluate("name => new FormData(document.forms[0]).getAll(name)", name)


def save(page):
    """The fields that the site's server gets."""
    page.click("#save")
    page.wait_for_url("**/saved.html*")
    return parse_qs(urlsplit(page.url).query)


def typing_field(page):
    return page.get_by_placeholder("Add a tag")


def chosen(page):
    return page.locator("[part=tag]")


def suggested(page):
    return page.locator("[part=suggestion]")
