import onnx_explorer as ox
from onnx_explorer.viewer.operator_filter import OperatorFilter, domains_in

CATALOGUE = ox.op()


def test_no_filter_lists_all_in_order():
    assert OperatorFilter().names_in(CATALOGUE) == list(CATALOGUE)


def test_names_come_before_documentation():
    names = OperatorFilter(" SOFTMAX ", domain="ai.onnx").names_in(CATALOGUE)
    assert names[0] == "Softmax"
    assert names.index("LogSoftmax") < names.index("Attention")


def test_every_word_must_be_there():
    assert "AveragePool" in OperatorFilter("pool average").names_in(CATALOGUE)
    assert OperatorFilter("pool zzz").names_in(CATALOGUE) == []


def test_the_domains_share_out_the_operators():
    by_domain = [OperatorFilter(domain=domain).names_in(CATALOGUE) for domain in domains_in(CATALOGUE)]
    assert [name for names in by_domain for name in names] == list(CATALOGUE)


def test_those_that_do_not_run_can_be_left_out():
    assert "ai.onnx.preview.training.Adam" in OperatorFilter("adam").names_in(CATALOGUE)
    assert "ai.onnx.preview.training.Adam" not in OperatorFilter("adam", only_runnable=True).names_in(
        CATALOGUE
    )
