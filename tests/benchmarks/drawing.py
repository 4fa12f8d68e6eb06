"""From running a cell in real JupyterLab to the painted picture, against Netron; and using the picture."""

import functools
import statistics

import onnx

from tests.benchmarks import measure
from tests.benchmarks.netron_time import netron_seconds
from tests.support import chromium
from tests.support.harness import View
from tests.support.jupyter import Notebook, lab_server
from tests.support.stack import stack

_REPEATS = 3
# Timed in the page, from the action to the widget's next "ready".
_UNTIL_READY = """async (action) => {
    const ready = new Promise((resolve) => new MutationObserver((changes, observer) => {
        if (changes.some((change) => change.target.dataset.oxState === "ready")) {
            observer.disconnect();
            resolve();
        }
    }).observe(panel.content.activeCell.node, {subtree: true, attributeFilter: ["data-ox-state"]}));
    const start = performance.now();
    window.actions[action]();
    await ready;
    return (performance.now() - start) / 1000;
}"""
_UNTIL_SHAPES = """async () => {
    const start = performance.now();
    while (!panel.content.node.querySelector('[data-ox-shapes="done"]')) await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""
_ACTIONS = """() => {
    const root = () => panel.content.activeCell.node.querySelector("[data-ox-state] > div").shadowRoot;
    const find = (selector) => root().querySelector(selector);
    const key = (name) => find(".surface").dispatchEvent(new KeyboardEvent("keydown", {key: name, bubbles: true}));
    window.actions = {
        run: () => jupyterapp.commands.execute("notebook:run-cell"),
        select: () => {
            const group = root().querySelector('[data-kind="group"][data-chosen] > rect');
            const {left, top} = group.getBoundingClientRect();
            find(".surface").dispatchEvent(new MouseEvent("click", {clientX: left + 40, clientY: top + 10, detail: 1}));
        },
        open: () => key("Enter"),
        enter: () => {
            const box = find("[data-typed-in]");
            box.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
        },
        press: () => find("[data-to-press]").click(),
        search: () => {
            const box = find(".search input");
            box.value = "softm";
            box.dispatchEvent(new Event("input"));
        },
    };
}"""
# Ctrl and the wheel, 4% a frame: out for 30 frames and back in, which is within both viewers' limits.
# Only frames in which the picture changed count. Netron forbids eval, so this reports by the console.
_ZOOM = """window.addEventListener("keydown", (event) => {
    if (event.key !== "F9") return;
    const inWidget = [...document.querySelectorAll("[data-ox-state] > div")].at(-1)?.shadowRoot.querySelector(".surface");
    const target = inWidget ?? document.getElementById("canvas");
    const {left, top} = (inWidget ?? document.body).getBoundingClientRect();
    const scale = () => inWidget ? inWidget.querySelector("svg > g").getAttribute("transform") : target.style.width;
    const notch = inWidget ? 0.04 / 0.01 : 0.04 / (0.02 * Math.LN2);
    const frames = [];
    const frame = () => {
        frames.push([performance.now(), scale()]);
        const wheel = {deltaY: frames.length <= 30 ? notch : -notch, ctrlKey: true, clientX: left + 400, clientY: top + 300};
        target.dispatchEvent(new WheelEvent("wheel", {...wheel, bubbles: true, cancelable: true}));
        if (frames.length <= 60) return requestAnimationFrame(frame);
        const changed = frames.slice(1).flatMap(([time, now], i) => now === frames[i][1] ? [] : [time - frames[i][0]]);
        console.log("frames:" + changed);
    };
    requestAnimationFrame(frame);
}, true);"""


@functools.cache
def stack_file(nodes, flat):
    onnx.save(stack(nodes, flat), path := measure.scratch(f"stack_{nodes}_{flat}.onnx"))
    return path


def median_frame(page):
    with page.expect_console_message(
        lambda message: message.text.startswith("frames:"), timeout=180_000
    ) as heard:
        page.keyboard.press("F9")
    times = list(map(float, heard.value.text.removeprefix("frames:").split(",")))
    assert len(times) >= 25, f"The picture changed in only {len(times)} frames."
    return statistics.median(times) / 1000


class Ours:
    def __init__(self, notebook):
        self._notebook, self._page = notebook, notebook.page
        self._page.evaluate(_ACTIONS)
        self._page.evaluate(f"() => {{ {_ZOOM} }}")
        notebook.run("import onnx_explorer as ox")

    def first_picture(self, path, open_all=False, group=None):
        """Medians by action, each the first of its kind in a new explorer. The last explorer stays on screen."""
        code = f"w = ox.explore({str(path)!r}, fold={not open_all})\n{'w.expand_all()' * open_all}\nw"
        times = {action: [] for action in ("run", *("select", "open", "search") * bool(group))}
        for _ in range(_REPEATS):
            self._notebook.command("notebook:clear-all-cell-outputs")
            self._notebook.run("'w' in dir() and w.close(); import gc; gc.collect();")
            cell = self._notebook.add(code)
            cell.scroll_into_view_if_needed()
            self._page.wait_for_timeout(300)
            for action, found in times.items():
                found.append(self._page.evaluate(_UNTIL_READY, action))
                view = View(cell.locator("[data-ox-state]")).shapes()
                if action == "run" and group:
                    title = next(each for each in view.titles() if group in each)
                    view.box(title).evaluate("box => { box.dataset.chosen = ''; }")
                self._page.wait_for_timeout(300)
        return {action: statistics.median(found) for action, found in times.items()}

    def edits(self, path):
        """Medians for edits of a Softmax, from the key or click to the painted picture. Each is undone."""
        code = f"w = ox.explore({str(path)!r})\nw.selected = w.model.find('Softmax')[0]\nw"
        self._notebook.command("notebook:clear-all-cell-outputs")
        view = View(self._notebook.explore(code)).shapes().press("Edit")
        self._page.evaluate("panel.content.activeCellIndex = panel.model.cells.length - 1")

        def typing(label, words):
            box = view.root.get_by_label(label, exact=True)
            box.fill(words)
            box.evaluate("box => { box.dataset.typedIn = ''; }")
            return self._page.evaluate(_UNTIL_READY, "enter")

        def pressing(words):
            view.root.get_by_role("button", name=words, exact=True).evaluate(
                "it => { it.dataset.toPress = ''; }"
            )
            return self._page.evaluate(_UNTIL_READY, "press")

        def undone_after(edit):
            seconds = edit()
            view.shapes().press("↶ Undo").shapes()
            self._notebook.evaluate("setattr(w, 'selected', w.model.find('Softmax')[0])")
            self._page.wait_for_timeout(300)
            return seconds

        edits = {
            "rename": lambda: typing("name", "attend"),
            "set an attribute": lambda: typing("axis", "-1"),
            "bypass": lambda: pressing("Bypass"),
            "make an output": lambda: pressing("Make an output"),
        }
        return {name: median_of(undone_after, edit) for name, edit in edits.items()}


def median_of(measurement, *arguments, **options):
    return statistics.median(measurement(*arguments, **options) for _ in range(_REPEATS))


def _about_to_explore(page, server, path):
    notebook = Notebook(page, server)
    page.evaluate(_ACTIONS)
    notebook.run("import onnx_explorer as ox")
    notebook.add(f"ox.explore({str(path)!r})")
    page.wait_for_timeout(1000)
    return notebook


def first_in_new_kernel(browser, server, path):
    """The package was imported in the cell before, a second earlier. The page has yet to load any widget."""
    with chromium.watched_page(browser) as page:
        notebook = _about_to_explore(page, server, path)
        seconds = page.evaluate(_UNTIL_READY, "run")
        notebook.close()
        return seconds


def shapes_in_new_kernel(browser, server, path):
    """From the first picture to its shapes."""
    with chromium.watched_page(browser) as page:
        notebook = _about_to_explore(page, server, path)
        page.evaluate(_UNTIL_READY, "run")
        seconds = page.evaluate(_UNTIL_SHAPES)
        notebook.close()
        return seconds


def rows():
    frames = {}

    def zoom_netron(page):
        frames["Netron"] = median_frame(page)

    with chromium.launch() as browser:
        paths = {name: measure.real(name.lower()) for name in ("MiniLM", "Kokoro", "Piper")}
        first_widgets = {"MiniLM": paths["MiniLM"]}
        if chat_model := measure.zoo().get("smollm2_int4"):
            first_widgets["SmolLM2 in 4 bits"] = chat_model
        netron = {
            name: median_of(netron_seconds, browser, path)
            for name, path in (paths | first_widgets | {"stack": stack_file(1000, True)}).items()
        }
        netron_seconds(browser, paths["Kokoro"], script=_ZOOM, on_drawn=zoom_netron)
        measure.scratch("lab").mkdir()
        with lab_server(measure.scratch("lab")) as server, chromium.watched_page(browser) as page:
            for name, path in first_widgets.items():
                yield measure.faster(
                    f"First picture: {name}, as a new kernel's first widget",
                    median_of(first_in_new_kernel, browser, server, path),
                    "Netron",
                    netron[name],
                    5,
                )
                seconds = median_of(shapes_in_new_kernel, browser, server, path)
                yield measure.within("Its shapes, after that picture", seconds, "a limit of", 0.5, 1)
            ours = Ours(Notebook(page, server))
            found = {
                name: ours.first_picture(path, group="layer.0" * (name == "MiniLM"))
                for name, path in paths.items()
            }
            for name, times in found.items():
                yield measure.faster(
                    f"First picture: {name}",
                    times["run"],
                    "Netron",
                    netron[name],
                    5 if name == "MiniLM" else 15,
                )
            for edit, seconds in ours.edits(paths["MiniLM"]).items():
                yield measure.within(
                    f"From MiniLM's panel: {edit}", seconds, "opening a group", found["MiniLM"]["open"], 3
                )
            seconds = ours.first_picture(paths["Kokoro"], open_all=True)["run"]
            yield measure.faster(
                "Kokoro, every group open and nothing folded", seconds, "Netron", netron["Kokoro"], 3
            )
            yield measure.faster(
                "Zooming that, median frame", median_frame(page), "Netron", frames["Netron"], 3
            )
            for flat, names in ((False, "scoped"), (True, "flat")):
                times = ours.first_picture(stack_file(100_000, flat), group=" × ")
                yield measure.faster(
                    f"First picture: 100,000 nodes, {names} names",
                    times.pop("run"),
                    "Netron on 1,000",
                    netron["stack"],
                    1,
                )
                for action, seconds in times.items():
                    yield measure.within(
                        f"{action.capitalize()} there", seconds, "MiniLM", found["MiniLM"][action], 2
                    )
