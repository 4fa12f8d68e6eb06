"""Use a live panel's HTML as the browser would, with no browser."""

import json
from html.parser import HTMLParser
from itertools import pairwise

from onnx_explorer.steps import finish
from onnx_explorer.viewer.commands import parse_command


class _Elements(HTMLParser):
    """`found` has each element's attributes, with the text that follows its start as `words`."""

    def __init__(self, markup):
        super().__init__()
        self.found = []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.found.append(dict(attrs))

    def handle_data(self, data):
        self.found[-1].setdefault("words", data)


def handles(markup, kind):
    """Of each `tensor`, `later` section or list of `pages`."""
    return [int(each[f"data-{kind}"]) for each in _Elements(markup).found if f"data-{kind}" in each]


def _command(element, **typed):
    return parse_command(element["data-control"], json.loads(element["data-arguments"]) | typed)


def controls_in(markup):
    """What each of its buttons and boxes sends."""
    return [_command(each) for each in _Elements(markup).found if "data-control" in each]


def press(state, words):
    (button,) = (
        each for each in _Elements(state.panel).found if "data-control" in each and each.get("words") == words
    )
    finish(state.answering(_command(button)))


def type_in(state, label, typed):
    """Into the box whose label starts so."""
    boxes = [
        box
        for before, box in pairwise(_Elements(state.panel).found)
        if "data-control" in box and "words" not in box and before.get("words", "").startswith(label)
    ]
    (box,) = boxes
    finish(state.answering(_command(box, typed=typed)))
