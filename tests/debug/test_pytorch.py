"""`ox.compare` against real exports by both of PyTorch's exporters. It needs the `pytorch` extra."""

import copy
import io
import os
import warnings

import numpy as np
import pytest

import onnx_explorer as ox

if os.environ.get("CI") == "true":
    import torch
else:
    torch = pytest.importorskip("torch")
    pytest.importorskip("onnxscript")

nn = torch.nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.mlp = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Dropout(0.5), nn.Linear(16, 8))
        self.gain = 0.5

    def forward(self, x):
        normed = self.norm(x)
        x = x + self.attention(normed, normed, normed)[0]
        return x + self.mlp(x * self.gain)


class Net(nn.Module):
    """With a folded BatchNorm, a module that works in place and is called twice, and containers that are not called."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3)
        self.bn = nn.BatchNorm2d(8)
        self.act = nn.LeakyReLU(0.1, inplace=True)
        self.body = nn.ModuleDict({"blocks": nn.ModuleList([Block(), Block()])})
        self.head = nn.Linear(8, 4)
        nn.init.normal_(self.bn.running_mean)
        nn.init.uniform_(self.bn.weight, 0.5, 2)

    def forward(self, image, shift):
        x = self.act(self.bn(self.conv(image))).flatten(2).transpose(1, 2)
        for block in self.body["blocks"]:
            x = block(x)
        return {"logits": self.head(self.act(x.mean(1) + shift)), "hidden": x}


def exported(module, arguments, dynamo=False, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if dynamo:
            return ox.load(
                torch.onnx.export(module, arguments, dynamo=True, verbose=False, **keywords).model_proto
            )
        file = io.BytesIO()
        torch.onnx.export(module, arguments, file, dynamo=False, **keywords)
        return ox.load(file.getvalue())


torch.manual_seed(0)
NET = Net().eval()
ARGUMENTS = torch.randn(2, 3, 5, 5), torch.randn(2, 8)


@pytest.fixture(scope="module", params=[False, True], ids=["torchscript", "dynamo"])
def model(request):
    return exported(NET, ARGUMENTS, dynamo=request.param)


def said(comparison, code="module-differs"):
    return " ".join(each.message for each in comparison.findings if each.code == code)


def hook_count(module):
    return sum(len(each._forward_hooks) + len(each._forward_pre_hooks) for each in module.modules())


def test_a_faithful_export_agrees_in_every_module(model):
    comparison = ox.compare(NET, model, ARGUMENTS)
    assert comparison.close
    assert all(row.close for row in comparison.rows)
    assert [each.code for each in comparison.findings] == ["folded-modules"]
    compared = {row.reference for row in comparison.rows}
    assert {"bn", "act (call 1)", "act (call 2)", "body.blocks.1.mlp.1", "body.blocks.0", "head"} <= compared


@pytest.mark.parametrize("name", [name for name, _ in NET.named_parameters() if "weight" in name])
def test_each_changed_weight_is_put_down_to_its_module(model, name):
    changed = copy.deepcopy(NET)
    with torch.no_grad():
        weight = changed.get_parameter(name)
        weight += 0.3 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
        changed.head.bias += 1  # A later fault must not take the blame.
    comparison = ox.compare(changed, model, ARGUMENTS)
    # Attention uses out_proj's weight without a call.
    owner = name.rpartition(".")[0].removesuffix(".out_proj")
    assert not comparison.close
    assert f"{owner!r} (" in said(comparison).partition("It adds")[0]


def test_code_between_modules_is_put_down_to_their_caller(model):
    changed = copy.deepcopy(NET)
    changed.body["blocks"][1].gain = 0.7
    expected = "'body.blocks.1' (Block), in its own code before it calls 'body.blocks.1.mlp'"
    assert expected in said(ox.compare(changed, model, ARGUMENTS))
    assert expected in said(ox.compare(model, changed, ARGUMENTS))


def test_a_module_that_the_export_lacks_is_named(model):
    changed = copy.deepcopy(NET)
    changed.body["blocks"][0].mlp[2] = nn.Tanh()
    assert "'body.blocks.0.mlp.2'" in said(ox.compare(changed, model, ARGUMENTS))


def test_feeds_may_take_any_form(model):
    names = [value.name for value in model.inputs]
    arrays = dict(zip(names, (each.numpy() for each in ARGUMENTS), strict=True))
    with_gradient = {"shift": ARGUMENTS[1].clone().requires_grad_(), "image": ARGUMENTS[0]}
    for feeds in (arrays, with_gradient, None):
        assert ox.compare(NET, model, feeds, optimization="all").close
    with pytest.raises(ox.Error, match="1 tensor, and the model has 2 inputs"):
        ox.compare(NET, model, ARGUMENTS[0])
    with pytest.raises(ox.Error, match="Pass its export"):
        ox.compare(NET, NET, ARGUMENTS)


def test_the_module_is_left_as_it_was(model):
    training = copy.deepcopy(NET).train()
    training.head.eval()
    comparison = ox.compare(training, model, ARGUMENTS)
    assert comparison.close
    assert said(comparison, "training-mode")
    assert torch.equal(training.bn.running_mean, NET.bn.running_mean)
    training.head = nn.Linear(5, 4).eval()
    with pytest.raises(ox.Error, match="PyTorch module failed on these feeds: RuntimeError"):
        ox.compare(training, model, ARGUMENTS)
    assert (hook_count(training), training.bn.training, training.head.training) == (0, True, False)


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, image, shift):
        return tuple(self.inner(image, shift).values())


def test_either_side_may_be_wrapped(model):
    changed = copy.deepcopy(NET)
    changed.body["blocks"][1].norm.eps = 0.5
    assert "'inner.body.blocks.1.norm' (LayerNorm)" in said(
        ox.compare(Wrapper(changed).eval(), model, ARGUMENTS)
    )
    wrapped = exported(Wrapper(NET).eval(), ARGUMENTS)
    assert "'body.blocks.1.norm' (LayerNorm)" in said(ox.compare(changed, wrapped, ARGUMENTS))


def test_nodes_without_names_are_matched_by_their_values():
    model = exported(NET, ARGUMENTS)
    parts = [*model.nodes, *(value for node in model.nodes for value in node.makes)]
    nameless = ox.edit.rename(model, {each.id: f"n{number}" for number, each in enumerate(parts)})
    changed = copy.deepcopy(NET)
    changed.body["blocks"][1].norm.eps = 0.5
    assert ox.compare(NET, nameless, ARGUMENTS).close
    assert "'body.blocks.1.norm'" in said(ox.compare(changed, nameless, ARGUMENTS))


class Branching(nn.Module):
    def forward(self, x):
        return x * 2 if x.sum() > 0 else x * 3


class Truncating(nn.Module):
    def forward(self, x):
        return x[: len(x) - 1]


@pytest.mark.parametrize("traced", [Branching, Truncating])
def test_what_tracing_baked_in_is_found(traced):
    module = nn.Sequential(nn.Tanh(), traced(), nn.Sigmoid()).eval()
    model = exported(module, (torch.ones(3),), input_names=["x"], dynamic_axes={"x": {0: "n"}})
    assert ox.compare(module, model, torch.ones(3)).close
    comparison = ox.compare(module, model, -np.ones(5, np.float32))
    assert (comparison.close, f"'1' ({traced.__name__})" in said(comparison)) == (False, True)


def test_an_output_that_the_module_lacks_is_not_close():
    class Both(nn.Tanh):
        def forward(self, x):
            return x.exp(), super().forward(x)

    x = torch.randn(5)
    comparison = ox.compare(nn.Tanh().eval(), exported(Both(), (x,)), x)
    assert [row.close for row in comparison.rows] == [True]
    assert (comparison.close, bool(said(comparison, "unmatched-outputs"))) == (False, True)


def test_other_types_and_torchscript_are_compared():
    module, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh()).eval(), np.ones((1, 4), np.float32)
    model = exported(module, (torch.ones(1, 4),))
    assert ox.compare(copy.deepcopy(module).bfloat16(), model, x, atol=0.05).close
    assert ox.compare(copy.deepcopy(module).double(), model, x).close
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        comparison = ox.compare(torch.jit.script(module), model, x)
    assert (comparison.close, "TorchScript" in said(comparison, "unmatched-modules")) == (True, True)


def test_many_samples_find_the_one_that_takes_another_branch():
    module = nn.Sequential(nn.Identity(), Branching(), nn.Linear(3, 4)).eval()
    model = exported(module, (torch.ones(1, 3),))
    samples = [torch.full((1, 3), each) for each in (1.0, 2.0, -1.0, 3.0)]
    comparison = ox.compare(module, model, data=iter(samples))
    assert (comparison.close, comparison.worst, "'1' (Branching)" in said(comparison)) == (False, 2, True)
    wanted, (found,) = module(samples[2]).detach().numpy(), ox.run(model, samples[2]).values()
    error = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
    assert comparison.errors == pytest.approx([0, 0, error, 0], abs=1e-5)
    assert ox.compare(module, model, data=samples[:2]).close
    assert hook_count(module) == 0


def test_samples_may_take_the_forms_that_feeds_do(model):
    images, shifts = torch.randn(6, 3, 5, 5), torch.randn(6, 8)
    changed = copy.deepcopy(NET)
    changed.head.bias.data += 1
    pairs = list(zip(images.split(2), shifts.split(2), strict=True))
    outputs = [
        [torch.cat([each.flatten() for each in module(*pair).values()]) for module in (changed, NET)]
        for pair in pairs
    ]
    errors = [((b - a).norm() / a.norm()).item() for a, b in outputs]
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images, shifts), batch_size=2)
    for data in (pairs, loader, ({"shift": shift, "image": image} for image, shift in pairs)):
        assert ox.compare(changed, model, data=data).errors == pytest.approx(errors, rel=1e-3)
    with pytest.raises(ox.Error, match="In sample 1: The arguments hold 1 tensor"):
        ox.compare(NET, model, data=[pairs[0], pairs[1][:1]])


def test_a_sample_keeps_the_arguments_that_the_export_baked_in():
    class Switched(nn.Module):
        def forward(self, x, mode="plain"):
            return x * 2 if mode == "double" else x + 1

    module, rows = Switched().eval(), torch.randn(3, 4)
    model = exported(module, (rows[:1],))
    comparison = ox.compare(module, model, data=iter([(rows[:1], "plain"), (rows[1:2], "double")]))
    assert (comparison.close, comparison.worst) == (False, 1)
    assert len(ox.compare(module, model, data=rows).errors) == 3


def test_a_wrapper_that_passes_all_on_takes_its_modules_names(model):
    feeds = {"shift": ARGUMENTS[1], "image": ARGUMENTS[0]}
    assert ox.compare(nn.DataParallel(NET).eval(), model, feeds).close
