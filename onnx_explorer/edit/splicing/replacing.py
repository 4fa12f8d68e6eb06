"""`ox.edit.replace`."""

from collections.abc import Iterable, Mapping, Sequence

from onnx_explorer.edit.splicing.leftovers import Leftovers
from onnx_explorer.edit.splicing.newer_opset import at_needed_opset
from onnx_explorer.edit.splicing.sites import Site, Target, sites_after_conversion, sites_of
from onnx_explorer.edit.splicing.splice import Built, Make, Splice, check_callable, naming, takes
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.renaming import rename_values
from onnx_explorer.model.traversal import reachable, walk
from onnx_explorer.tensors.dtypes import category
from onnx_explorer.wording import listing, plural


def replace(model: ModelSource, target: Target, make: Make) -> Model:
    """Put what `make(b, *inputs)` builds in the place of a pattern's matches, a match, node or group, or a list.

        ox.edit.replace(model, "GELU", lambda b, x: b.op.Gelu(x))

    `b` is a builder. `b.match` is what goes, `b.weights` the weights and constants that it takes, and
    `b.settings` an idiom's scale, epsilon and so on.
    `make` returns the new outputs, or None to leave that match alone. What only the old nodes needed goes too.
    """
    original = load(model)
    check_callable(make, "lambda b, x: b.op.Relu(x)")
    is_several = isinstance(target, Iterable) and not isinstance(target, str | bytes | Mapping)
    targets = list(target) if isinstance(target, Iterable) and is_several else [target]
    sites = sites_of(original, targets)

    def edit(current: Model) -> Model:
        if current is original:
            return _replaced(current, sites, make)
        return _replaced(current, sites_after_conversion(current, targets, sites), make)

    return at_needed_opset(original, edit)


def _replaced(model: Model, sites: Sequence[Site], make: Make) -> Model:
    splice = Splice(model)
    claimed: set[Node] = set()
    done: list[Site] = []
    overlapping: list[Site] = []
    succeeded: set[Value] = set()
    for site in sites:
        nodes = [*site.nodes, *walk(body for node in site.nodes for body in node.bodies)]
        if not claimed.isdisjoint(nodes):
            overlapping.append(site)
            continue
        with naming(f"Cannot replace {site.title}"):
            built = _build(splice, site, make)
            if built:
                succeeded.update(_link(splice, site, built))
                claimed.update(nodes)
                done.append(site)
    if not done:
        raise Error("The function returned None every time, so nothing would change. Return the new value.")
    removed = _remove_leftovers(splice, done, succeeded)
    return splice.finish().with_findings([*_overlap_findings(overlapping), *_dropped_findings(removed)])


def _build(splice: Splice, site: Site, make: Make) -> Built | None:
    if not site.outputs:
        raise Error("It has no output. Use ox.edit.remove_node.")
    splice.builder.match = site.as_match(splice.model)
    splice.builder.weights = site.weights
    return splice.build(make, _arguments(site, make), site.outputs, site.nodes)


def _arguments(site: Site, make: Make) -> Sequence[Value | None]:
    """The site's inputs. For one node, a function that asks for all of the node's gets those."""
    if takes(make, len(site.inputs)):
        return site.inputs
    own = site.nodes[0].inputs
    # A pattern may have written the inputs in another order, and then either could be meant.
    is_clear = not site.is_ordered_by_pattern or own[: len(site.inputs)] == site.inputs
    if len(site.nodes) == 1 and is_clear and takes(make, len(own)):
        return own
    message = f"The function must take the builder and {plural(len(site.inputs), 'input')}"
    if site.inputs:
        message += f": {listing(repr(value.name) for value in site.inputs)}"
    if site.weights:
        message += f". b.weights has the rest: {listing(repr(value.name) for value in site.weights)}"
    raise Error(f"{message}.")


def _link(splice: Splice, site: Site, built: Built) -> Sequence[Value]:
    """Put the new nodes in place, and return the old values that have a successor."""
    olds = _succeeded(site, len(built.results))
    splice.adopt(built)
    unnamed = built.made
    names: dict[str, str] = {}  # A new node's output takes over the old name, so users need not change.
    for old, new in zip(olds, built.results, strict=True):
        if new.name in unnamed and new.name not in names:
            names[new.name] = old.name
        else:
            splice.transaction.rewire(old, names.get(new.name, new.name))
        splice.note_types(old, new, names.get(new.name))
    rename_values(built.holder, names)
    for node in site.nodes[:-1]:
        splice.transaction.remove(node)
    splice.transaction.replace(site.nodes[-1], built.holder.node)
    return olds


def _succeeded(site: Site, count: int) -> Sequence[Value]:
    """What that many results stand for: the outputs in use, or all of a single node's."""
    if count <= len(site.outputs):
        return site.outputs[:count]
    if len(site.nodes) == 1 and count == len(site.nodes[0].makes):
        return site.nodes[0].makes
    outputs = listing(repr(value.name) for value in site.outputs)
    raise Error(
        f"The function returned {count} values, for {plural(len(site.outputs), 'output')}: {outputs}."
    )


def _remove_leftovers(splice: Splice, sites: Sequence[Site], succeeded: set[Value]) -> list[Value]:
    """Take out what only the old nodes needed, and return the weights among it.

    It is refused if anything that stays needs one of the old nodes.
    """
    leftovers = Leftovers(splice.model, splice.taken, splice.called)
    leftovers.remove(node for site in sites for node in site.nodes)
    results = {
        value for graph in splice.model.graphs for value in graph.outputs if graph.owner not in leftovers.gone
    }
    for site in sites:
        for value in (each for node in site.nodes for each in node.makes if each not in succeeded):
            users = [f"node {node.id!r}" for node in leftovers.users(value)]
            if value in results:
                users.append(f"the outputs of graph {value.graph.name!r}")
            if value in splice.taken:
                users.append("the new nodes")
            if users:
                raise _still_used(site, value, users, _taken_from(value, site, splice, leftovers))
    for part in leftovers.parts:
        splice.transaction.remove(part)
    unused = set(leftovers.parts)
    splice.transaction.inputs = [end for end in splice.transaction.inputs if end.value not in unused]
    weights = dict.fromkeys(weight for site in sites for weight in site.weights)
    return [weight for weight in weights if (weight.producer or weight) in unused]


def _taken_from(inner: Value, site: Site, splice: Splice, leftovers: Leftovers) -> Value | None:
    """A value, such as a shape, that comes from an inner one and back in, and that the new nodes take too."""
    _, *later = reachable(
        [inner], lambda value: [made for node in leftovers.users(value) for made in node.makes]
    )
    needed = {value for node in site.nodes for value in node.needs}
    return next((value for value in later if value in needed and value in splice.taken), None)


def _still_used(site: Site, value: Value, users: list[str], taken: Value | None) -> Error:
    hint = "Replace less or more, so that nothing else needs it"
    if taken:
        hint = f"The new nodes take {taken.id!r}, which is computed from it. Compute that from the inputs"
    elif value in site.outputs:
        hint += f", or return a value for each of {listing(repr(each.name) for each in site.outputs)}"
    return Error(
        f"Cannot replace {site.title}: {value.id!r} would go, but is used by {listing(users)}. {hint}."
    )


def _overlap_findings(sites: Sequence[Site]) -> tuple[Finding, ...]:
    if not sites:
        return ()
    ends = listing(repr(site.nodes[-1].id) for site in sites)
    message = f"Of the matches, {len(sites):,} shared a node with an earlier one and did not get replaced: at {ends}."
    return (Finding("info", "overlapping-match", message, "Call replace again on the result."),)


def _dropped_findings(removed: Iterable[Value]) -> tuple[Finding, ...]:
    """A match's inputs leave out its weights, so it is easy to lose a norm's scale or a fused bias unawares."""
    learnt = [repr(weight.id) for weight in removed if _holds_several_floats(weight)]
    if not learnt:
        return ()
    message = (
        f"The new nodes do not take {plural(len(learnt), 'weight')} that the old ones did: {listing(learnt)}."
    )
    hint = "If that is not meant, take them from b.weights or b.settings. ox.compare shows what it does."
    return (Finding("info", "dropped-weight", message, hint),)


def _holds_several_floats(weight: Value) -> bool:
    if weight.dtype is None or not weight.is_constant:
        return weight.producer is not None and weight.producer.op_type == "DequantizeLinear"
    return category(weight.dtype) == "float" and any(size != 1 for size in weight.shape or ())
