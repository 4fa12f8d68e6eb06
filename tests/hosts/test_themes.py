"""Bare pages that are themed as each host themes its own."""

import io
import re
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

import onnx_explorer as ox

_JUPYTER_LIGHT = "--jp-layout-color0:#fff;--jp-ui-font-color0:#000"
# The attributes of <html>, and the paper and ink that should follow.
HOSTS = {
    "marimo": ({"class": "dark", "style": "color-scheme:dark"}, (17, 17, 17), (236, 239, 243)),
    "VS Code with widgets loaded": (
        {
            "class": "vscode-dark",
            "style": f"--vscode-editor-background:#1f1f1f;--vscode-editor-foreground:#ccc;{_JUPYTER_LIGHT}",
        },
        (31, 31, 31),
        (204, 204, 204),
    ),
    "Colab": (
        {
            "theme": "dark",
            "style": "--colab-primary-surface-color:#383838;--colab-primary-text-color:#d5d5d5",
        },
        (56, 56, 56),
        (213, 213, 213),
    ),
    "a black page that says nothing": ({"style": "background:#000"}, (255, 255, 255), (28, 33, 40)),
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_card_its_picture_and_a_widget_take_the_theme(page, show, host):
    attributes, paper, ink = HOSTS[host]
    shell = show(ox.explore([1, 2], height=200)).root.locator(".shell")
    page.evaluate(
        """([attributes, card]) => {
            for (const each of Object.entries(attributes)) document.documentElement.setAttribute(...each);
            document.body.insertAdjacentHTML("afterbegin", card);
        }""",
        [attributes, ox.sample("digits")._repr_mimebundle_()["text/html"]],
    )
    for part in (shell, page.locator("body > .ox-card")):
        expect(part).to_have_css("background-color", f"rgb{paper}")
        expect(part).to_have_css("color", f"rgb{ink}")
    picture = Image.open(io.BytesIO(page.locator("img.ox-picture").screenshot())).convert("L")
    assert (picture.getpixel((4, 4)) < 128) == (paper[0] < 128)


def test_safari_is_told_what_can_be_selected():
    """It knows `user-select` only with a prefix."""
    styles = "".join(path.read_text() for path in Path(ox.__file__).parent.rglob("*.css"))
    plain = re.findall(r"(?<!-)user-select: (\w+)", styles)
    assert plain
    assert re.findall(r"-webkit-user-select: (\w+)", styles) == plain
