from html.parser import HTMLParser


class Parsed(HTMLParser):
    """The tags, attribute names and text of some HTML."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += "" if self.lasttag == "style" else data


def card_text(result):
    return Parsed(result._repr_mimebundle_()["text/html"]).text
