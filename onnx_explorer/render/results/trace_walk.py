"""Where a reader is in a traced run, and the bar that moves them on."""

from functools import cached_property

from markupsafe import Markup

from onnx_explorer.debug.trace.timeline import Step, Timeline, Visit
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.controls import Advance, Button, Move, StepTo
from onnx_explorer.render.markup import join, tag
from onnx_explorer.render.page import Page
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.scene.outline import Item
from onnx_explorer.scene.overlay import all_nodes

_NOWHERE_TO_GO: dict[Move, str] = {
    "next": "This is the end of the run.",
    "previous": "This is the start of the run.",
    "over": "The run ends here, or inside this node.",
    "out": "There is no loop, branch or function here that the run came out of.",
}


class Walk:
    """`place` has the passes in which values are shown. It lasts while the selection moves about."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.place: Place = trace.failure.place if trace.failure else ()
        self._part: Node | Value | None = None
        self._item: Item | None = None
        self._stepped_to: int | None = None  # while that step's node stays selected
        self._is_arriving = False  # The next selection is that of a step.

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self._trace.recorded)

    def follow(self, part: Node | Value | None, item: Item | None) -> None:
        """Go on from what is now selected."""
        is_same = self._is_arriving or (part, item) == (self._part, self._item)
        self._part, self._item, self._is_arriving = part, item, False
        if is_same:
            return
        self._stepped_to = None
        step = self.step_of(part) if isinstance(part, Node) else None
        # A look at a node outside the loop does not lose the pass.
        if step and step.visit.place != self.place[: len(step.visit.place)]:
            self.place = step.visit.place

    def choose_place(self, place: Place) -> Step | None:
        """Gives the selected node's step there, which in a function may be under another call."""
        self.place = place
        position = self.timeline.position_of(self._part, place, []) if isinstance(self._part, Node) else None
        return None if position is None else self.go_to(position)

    def step_of(self, node: Node) -> Step | None:
        """In the pass and the call that the reader is in. None if the run holds nothing of the node."""
        position = self._position_of(node)
        return None if position is None else self.timeline.steps[position]

    def _position_of(self, node: Node) -> int | None:
        if self._stepped_to is not None and self.timeline.steps[self._stepped_to].node is node:
            return self._stepped_to
        around = reversed(list(self._item.ancestors())) if self._item else ()
        calls = [box.node for box in around if box.node and box.node.callee]
        return self.timeline.position_of(node, self.place, calls)

    # Moving.

    def advance(self, move: Move) -> Step:
        position = self._targets()[move]
        if position is None:
            raise Error(_NOWHERE_TO_GO[move])
        return self.go_to(position)

    def go_to(self, position: int) -> Step:
        if not 0 <= position < len(self.timeline.steps):
            raise Error("This control is out of date. Try again.")
        step = self.timeline.steps[position]
        self._stepped_to, self._is_arriving = position, True
        self.place = step.visit.place
        return step

    def _here(self) -> int | None:
        """The selected node's position. None for anything else, and for a node that has no step."""
        return self._position_of(self._part) if isinstance(self._part, Node) else None

    def _targets(self) -> dict[Move, int | None]:
        timeline, here = self.timeline, self._here()
        if here is None:
            following = self._following_selection()
            before, after = self._if_any(following - 1), self._if_any(following)
            return {"previous": before, "next": after, "over": after, "out": None}
        before, after = self._if_any(here - 1), self._if_any(here + 1)
        over = timeline.past_bodies(here) if self._goes_inside(here) else after
        return {"previous": before, "next": after, "over": over, "out": timeline.past_visit(here)}

    def _following_selection(self) -> int:
        """The step after a value is made, or the first that uses it; the first in a group; or else the start."""
        part = self._part
        if isinstance(part, Value):
            made = self._position_of(part.producer) if part.producer else None
            if made is not None:
                return (self.timeline.past_bodies(made) or made) + 1
            return self.timeline.first_among(set(part.consumers)) or 0
        if part:
            return self.timeline.first_among({user for value in part.makes for user in value.consumers}) or 0
        if self._item:
            return self.timeline.first_among(set(all_nodes(self._item))) or 0
        return 0

    def _if_any(self, position: int) -> int | None:
        return position if 0 <= position < len(self.timeline.steps) else None

    def _goes_inside(self, position: int) -> bool:
        steps = self.timeline.steps
        return position + 1 < len(steps) and steps[position + 1].visit.outer is steps[position].visit

    # The bar.

    def bar(self, page: Page) -> Markup:
        steps, here, targets = self.timeline.steps, self._here(), self._targets()
        if not steps:
            return Markup()

        def button(words: str, move: Move, tooltip: str) -> Button:
            return Button(words, Advance(move), tooltip=tooltip, is_enabled=targets[move] is not None)

        buttons = [
            button("‹ Previous", "previous", "The node that ran before (P)"),
            button("Next ›", "next", "The node that ran next (N)"),
        ]
        if here is None:
            return tag("div.stepper", page.buttons(buttons))
        if self._goes_inside(here):
            buttons.append(button("Skip body", "over", "Go to where this node has ended (Shift + N)"))
        if steps[here].visit.host:
            buttons.append(button("Leave", "out", "Go to the end of this loop, branch or call (O)"))
        count = f"Step {here + 1:,} of {len(steps):,}"
        slider = page.entry(count, StepTo(), here, type="range", min=0, max=len(steps) - 1)
        return tag("div.stepper", page.buttons(buttons), slider, _whereabouts(steps[here], page))


def _whereabouts(step: Step, page: Page) -> Markup:
    places = [_inside(visit, page) for visit in step.visit.way_in()]
    if step.is_return:
        places.append(Markup("back from its body"))
    if not places:
        return Markup()
    return tag("div.muted", join(places, " › "))


def _inside(visit: Visit, page: Page) -> Markup:
    assert visit.host
    assert visit.outer
    host = page.link(visit.host, visit.host.op_type)
    if visit.host.callee:
        return join(["in this call of ", host])
    if visit.host.op_type == "If":
        return join([f"in the {visit.graph.role} of ", host])
    last = len(visit.outer.inner[visit.host]) - 1
    return join(["in ", host, f", pass {visit.number:,} (0–{last:,})"])
