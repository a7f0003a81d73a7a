"""Attention at the sizes that onnxruntime's kernel gets wrong: a single causal query, and no queries or keys."""

import pytest
import torch
from torch import randn, tensor
from torch.nn.functional import scaled_dot_product_attention as attend

from helpers import check, op_types, save
from yardstick.suites.programs import case


def queries_and_keys(*lengths, heads=2):
    return [(randn(2, 2, queries, 8), randn(2, heads, keys, 8)) for queries, keys in lengths]


def packed_causal(q, k):
    q, k = q.transpose(1, 2).flatten(2), k.transpose(1, 2).flatten(2)
    return torch.onnx.ops.attention(q, k, k, is_causal=True, q_num_heads=2, kv_num_heads=2)[0]


LENGTHS = (3, 5), (1, 6), (6, 2), (1, 1)
CAUSAL = {
    "dynamic": lambda: case(lambda q, k: attend(q, k, k + 1, is_causal=True), *queries_and_keys(*LENGTHS)),
    "static": lambda: case(lambda q, k: attend(q, k, k + 1, is_causal=True), *queries_and_keys((1, 6))),
    "grouped": lambda: case(
        lambda q, k: attend(q, k, k, is_causal=True, enable_gqa=True), *queries_and_keys(*LENGTHS, heads=1)
    ),
    "packed": lambda: case(packed_causal, *queries_and_keys(*LENGTHS)),
}


@pytest.mark.parametrize("name", CAUSAL)
def test_a_single_causal_query_sees_only_the_first_key(name, tmp_path, out):
    assert "Attention" in op_types(check(save(CAUSAL[name](), tmp_path / "program"), out, opset=23))


def test_a_selection_may_be_empty(tmp_path, out):
    runs = [(randn(3, 2, 3, 8), tensor(hits).bool()) for hits in ([1, 0, 1], [0, 1, 0], [0, 0, 0])]
    check(save(case(lambda x, hits: attend(x[hits], x[hits], x[hits]), *runs), tmp_path / "program"), out, opset=23)


def test_plain_self_attention_stays_one_node(tmp_path, out):
    program = case(lambda x: attend(x, x, x, is_causal=True), randn(2, 2, 5, 8), randn(3, 2, 1, 8))
    assert op_types(check(save(program, tmp_path / "program"), out, opset=23)) == ["Attention"]


def test_a_dynamic_batch_of_keys_may_be_shared(tmp_path, out):
    runs = [(randn(queries, 2, 5, 8), randn(keys, 2, 6, 8)) for queries, keys in ((2, 2), (3, 1), (1, 4))]
    program = save(case(lambda q, k: attend(q, k, k), *runs), tmp_path / "program")
    assert "Attention" in op_types(check(program, out, opset=23))
    assert "MultiHeadAttention" in op_types(check(program, out, "--pack", "microsoft"))
