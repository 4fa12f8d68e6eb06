"""The transaction by itself. What it gives must pass onnx's checker, and ONNX Runtime says what it computes."""

import itertools
import random
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.helper import make_node

import onnx_explorer as ox
from onnx_explorer.edit.changes import End
from onnx_explorer.edit.transaction import Transaction
from tests.support import models, oracles
from tests.support.random_graphs import chain

X = np.float32([-1.5, 2])

# y = Twice(|x| + 1 if c else -x) * w, where Twice(a) = -a + -a.
NESTED = """g (float[2] x, bool c) => (float[2] y) <float[2] w = {2, 3}> {
    [first] t = Neg(x)
    [branch] b = If(c) <
        then_branch = yes () => (float[2] p) <float one = {1}> { [abs] m = Abs(t) \n [plus] p = Add(m, one) },
        else_branch = no () => (float[2] q) { [same] q = Identity(t) }>
    [call] d = local.Twice(b)
    [scale] y = Mul(d, w) }
    <domain: "local", opset_import: ["": 17]>
    Twice (a) => (r) { [minus] n = Neg(a) \n [sum] r = Add(n, n) }"""


@pytest.fixture
def model():
    proto = models.parse(NESTED, imports=', "local": 1')
    loaded = ox.load(proto)
    yield loaded
    assert loaded.to_proto() == proto, "a transaction changed its model"


def results(model, **feeds):
    proto = model.to_proto()
    onnx.checker.check_model(proto, full_check=True)
    return oracles.run(proto, feeds)


def both_branches(model, output="y"):
    return [results(model, x=X, c=np.array(flag))[output].tolist() for flag in (True, False)]


def expected(*branches):
    return [(each * np.float32([2, 3])).tolist() for each in branches]


def put_after(transaction, value, operator):
    name = transaction.fresh_name("added")
    transaction.insert(value.graph, [make_node(operator, [value.name], [name])])
    transaction.rewire(value, name)


def bypass(transaction, node):
    transaction.rewire(node.outputs[0], node.inputs[0])
    transaction.remove(node)


def test_no_change_gives_the_same_model(model):
    edited = Transaction(model).commit(infer_shapes=False)
    assert edited.model.to_proto() == model.to_proto()
    assert edited.node_ids == {node.id: node.id for node in model.walk()}
    assert edited.value_ids == {each: each for each in model.values_by_id}


def test_changes_in_bodies_and_functions_may_come_in_any_order(model):
    changes = [
        lambda t: bypass(t, model.node("first")),
        lambda t: t.replace(
            model.node("abs"), [make_node("Relu", ["t"], ["r0"]), make_node("Neg", ["r0"], ["m"])]
        ),
        lambda t: put_after(t, model.value("n"), "Floor"),
        lambda t: t.rename(model.value("m"), "t"),
    ]
    protos = []
    for order in itertools.permutations(changes):
        transaction = Transaction(model)
        for change in order:
            change(transaction)
        edited = transaction.commit(infer_shapes=True).model
        protos.append(edited.to_proto())
    assert all(each == protos[0] for each in protos)
    assert both_branches(edited) == expected(2 * np.floor(np.maximum(X, 0) - 1), 2 * np.floor(-X))


@pytest.mark.parametrize(
    ("value", "branches"),
    [
        ("x", (-2 * (abs(np.floor(X)) + 1), 2 * np.floor(X))),
        ("t", (-2 * (abs(np.floor(-X)) + 1), -2 * np.floor(-X))),
        ("p", (-2 * np.floor(abs(X) + 1), 2 * X)),
        ("a", (-2 * np.floor(abs(X) + 1), -2 * np.floor(-X))),
        ("r", (np.floor(-2 * (abs(X) + 1)), np.floor(2 * X))),
    ],
)
def test_a_node_goes_after_any_value(model, value, branches):
    transaction = Transaction(model)
    put_after(transaction, model.value(value), "Floor")
    assert both_branches(transaction.commit(infer_shapes=True).model) == expected(*branches)


def test_an_output_keeps_its_name(model):
    transaction = Transaction(model)
    put_after(transaction, model.value("y"), "Neg")
    transaction.rename(model.value("y"), "result")
    edited = transaction.commit(infer_shapes=True)
    assert both_branches(edited.model, "result") == expected(2 * (abs(X) + 1), -2 * X)
    assert edited.value_ids["y"] == "result"


def test_a_new_body_takes_what_its_names_meant_in_the_original(model):
    def branch(operator, name):
        return helper.make_graph([make_node(operator, ["t"], [name])], name, [], [models.value(name, [2])])

    transaction = Transaction(model)
    new = make_node("If", ["c"], ["b"], then_branch=branch("Ceil", "up"), else_branch=branch("Floor", "down"))
    transaction.replace(model.node("branch"), [new])
    bypass(transaction, model.node("first"))
    transaction.rename(model.value("x"), "data")
    edited = transaction.commit(infer_shapes=True)
    found = [results(edited.model, data=X, c=np.array(flag))["y"].tolist() for flag in (True, False)]
    assert found == expected(-2 * np.ceil(X), -2 * np.floor(X))
    assert not {"abs", "first"} & edited.node_ids.keys()


def test_a_value_can_be_fed_and_a_weight_replaced(model):
    transaction = Transaction(model)
    transaction.inputs += [End(model.value("b"), models.value("b", [2]))]
    transaction.outputs += [End(model.value("t"), models.value("t", [2]))]
    transaction.set_weight(model.value("w"), numpy_helper.from_array(np.float32([10, 100])))
    found = results(transaction.commit(infer_shapes=False).model, x=X, c=np.array(True), b=np.float32([1, 2]))
    assert (found["y"].tolist(), found["t"].tolist()) == ([-20, -400], (-X).tolist())


def test_shapes_are_inferred_after_all_changes_and_large_tensors_stay_out_of_the_skeleton(model):
    wide = numpy_helper.from_array(np.ones((500, 2), np.float32))
    transaction = Transaction(model)
    transaction.remove(model.value("w"))
    transaction.insert(model.graph, [make_node("Constant", [], ["w"], value=wide)])
    edited = transaction.commit(infer_shapes=True).model
    assert edited.outputs[0].shape == results(edited, x=X, c=np.array(True))["y"].shape == (500, 2)
    assert edited.skeleton.ByteSize() < 1000


def test_old_ids_lead_to_new_ones():
    model = ox.load(
        models.parse("""g (float[2] x, bool c) => (float[2] y) {
        a = Neg(x) \n b = Abs(a) \n [swapped] e = Exp(b)
        y = If(c) <then_branch = yes () => (float[2] v) { v = Relu(e) },
                   else_branch = no () => (float[2] v) { v = Neg(e) }> }""")
    )
    transaction = Transaction(model)
    bypass(transaction, model.node("Neg#0"))
    transaction.rename(model.value("b"), "a")
    transaction.replace(model.node("swapped"), [make_node("Sqrt", ["b"], ["e"], "root")])
    edited = transaction.commit(infer_shapes=True)
    assert edited.node_ids == {
        "Abs#1": "Abs#0",
        "swapped": "root",
        "If#3": "If#2",
        "If#3/then_branch/Relu#0": "If#2/then_branch/Relu#0",
        "If#3/else_branch/Neg#0": "If#2/else_branch/Neg#0",
    }
    assert edited.value_ids == {"x": "x", "c": "c", "b": "a", "e": "e", "y": "y"} | {
        f"If#3/{role}/v": f"If#2/{role}/v" for role in ("then_branch", "else_branch")
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, m: t.remove(m.node("first")), "'abs' needs 't'"),
        (lambda t, m: t.remove(m.node("sum")), "'Twice' needs 'r'"),
        (lambda t, m: t.remove(m.value("w")), "'scale' needs 'w'"),
        (lambda t, m: t.insert(m.graph, [make_node("Neg", ["x"], ["m"])]), "'m' is already in use"),
        (
            lambda t, m: t.insert(m.graph, [make_node("Neg", ["x"], ["z"], "call")]),
            "'call' is already in use",
        ),
        (lambda t, m: t.rewire(m.value("t"), m.value("d")), "would form a cycle"),
        (lambda t, m: t.rewire(m.value("t"), m.value("t")), "replaced by itself"),
        (lambda t, m: t.rewire(m.value("d"), m.value("m")), "not visible"),
        (lambda t, m: t.rewire(m.value("n"), m.value("x")), "not visible"),
        (lambda t, m: [t.rewire(m.value("d"), each) for each in ("x", "t")], "replaced twice"),
    ],
)
def test_a_change_that_would_break_the_model_is_refused(model, change, message):
    def edit():
        transaction = Transaction(model)
        change(transaction, model)
        transaction.commit(infer_shapes=False)

    with pytest.raises(ox.Error, match=message):
        edit()


def test_a_broken_model_is_mended_one_fault_at_a_time():
    model = ox.load(
        models.parse("g (float[2] x) => (float[2] y) { t = Neg(x) \n t = Exp(t) \n y = Add(t, nowhere) }")
    )
    transaction = Transaction(model)
    transaction.rename(model.value("t#2"), "u")
    half = transaction.commit(infer_shapes=False).model
    transaction = Transaction(half)
    transaction.rewire(half.value("nowhere"), "x")
    found = results(transaction.commit(infer_shapes=False).model, x=X)
    np.testing.assert_allclose(found["y"], np.exp(-X) + X, rtol=1e-6)


STEPS = {"Neg": np.negative, "Abs": np.abs, "Sin": np.sin}


@pytest.mark.parametrize("seed", range(20))
def test_many_changes_in_random_order_do_what_each_says(seed):
    chance = random.Random(seed)
    operators = chance.choices(["Neg", "Abs", "Sin"], k=12)
    nodes = [make_node(operator, [f"v{at}"], [f"v{at + 1}"]) for at, operator in enumerate(operators)]
    outputs = [models.value(name, [2]) for name in ("v6", "v12")]
    model = ox.load(models.assemble(nodes, [models.value("v0", [2])], outputs))
    transaction, changes = Transaction(model), []
    value, wanted = X, []
    for node in model.nodes:
        made = node.outputs[0]
        fate = chance.choice(["stays", "bypassed", "replaced"])
        if fate == "bypassed":
            changes.append((bypass, transaction, node))
        elif fate == "replaced":
            changes.append((transaction.replace, node, [make_node("Sin", node.proto.input, [made.name])]))
            value = np.sin(value)
        else:
            value = STEPS[node.op_type](value)
        if fate != "bypassed" and chance.random() < 0.4:
            changes.append((put_after, transaction, made, "Cos"))
            value = np.cos(value)
        if chance.random() < 0.3:
            changes.append((transaction.rename, made, f"renamed {made.name}"))
        if made in model.outputs:
            wanted.append(value)
    for change, *arguments in chance.sample(changes, len(changes)):
        change(*arguments)
    found = results(transaction.commit(infer_shapes=False).model, v0=X)
    np.testing.assert_allclose(list(found.values()), wanted, atol=1e-5)


def test_the_work_grows_in_step_with_the_changes():
    def lines_run(count):
        model = ox.load(chain(count))
        lines = itertools.count()

        def note(*_):
            next(lines)
            return note

        before = sys.gettrace()
        sys.settrace(note)
        try:
            transaction = Transaction(model)
            for node in model.nodes[: count // 2]:
                bypass(transaction, node)
            for node in model.nodes[count // 2 :]:
                put_after(transaction, node.outputs[0], "Abs")
            edited = transaction.commit(infer_shapes=False)
            assert len(edited.node_ids) == len(edited.value_ids) - 1 == count // 2
        finally:
            sys.settrace(before)
        assert results(edited.model, v0=X[:1])[f"v{count}"].tolist() == [1.5]
        return next(lines)

    assert lines_run(1000) < 11 * lines_run(100)
