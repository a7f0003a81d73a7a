"""The lines that programs are made of. grow.py's `Blanks` says what each letter in braces stands for.

Python asks for the value of a size only through bool() and int(), so that a run can record its branches.
"""


def _split(text):
    return text.strip().replace("\n", " | ").split(" | ")


VIEWS = _split("""
{a}.transpose({d}, {e}) | {a}.movedim({d}, {e}) | {a}.mT | {a}.unsqueeze({d}) | {a}.squeeze({d}) | {a}.squeeze()
{a}.select({d}, {i}) | {a}.view(-1) | {a}.reshape(-1) | {a}.reshape(-1, 2) | {a}.reshape({size}, -1) | {a}.flatten({d})
{a}.flatten(0, {e}) | {a}.reshape(-1, {a}.size(-1)) | {a}.unflatten({d}, (2, -1)) | {a}.unflatten({d}, (1, {size}))
{a}.diagonal({i}, {d}, {e}) | {a}.detach() | {a}.contiguous() | {a}.mT.contiguous() | {a}.unfold({d}, 2, 2)
{a}.expand(2, *{a}.shape) | {a}.expand({n}, *{a}.shape) | {a}[..., None].expand(*{a}.shape, {n}) | {a}.expand_as({b})
{a}.view_as({b}) | {a}.reshape_as({b}) | {a}.to({t}) | {a}.type_as({b}) | torch.broadcast_tensors({a}, {b})[{j}]
{a}.chunk(2, {d})[{j}] | {a}.chunk(3, {d})[{i}] | {a}.split({w}, {f})[{i}] | {a}.split({n}, {d})[0]
{a}.split([{w}, {size} - {w}], {d})[{j}] | {a}.tensor_split(2, {d})[{j}] | {a}.tensor_split([{p}], {d})[{j}]
{a}.unbind({f})[{i}]
""")
SLICES = _split("""
{a}[{at}{s}] | {a}[{at}{s}] | {a}[{at}{s}] | {a}[{at}{s}] | {a}[{at}{s}] | {a}[..., {s}] | {a}[{s}, {z}] | {a}[{i}, {z}]
{a}[{at}{s}, None] | {a}[{at}{p}] | {a}.narrow({d}, {i}, {w}) | {a}.narrow({d}, 0, {n})
""")
ELEMENTWISE = _split("""
{a} + {b} | {a} - {b} | {a} * {b} | {a} * {k} | {k} - {a} | {a} / 2 | {a} // 2 | {a} % 3 | {a} > {b} | {a} <= {k}
{a} == {b} | {a} & {b} | {a} ^ {b} | ~{a} | -{a} | {a}.abs() | {a}.clone() | torch.maximum({a}, {b})
torch.where({a} > 0, {a}, {b}) | torch.where({b} != 0, {a}, {k}) | torch.add({a}, {b}, alpha=2) | v0 + v1 | v1 * v0
{a}.clamp(min={k}) | torch.logical_or({a}, {b}) | {a}.masked_fill({b} > 0, {k}) | torch.zeros_like({a})
torch.ones_like({a}) | torch.full_like({a}, {k}) | {a}.new_full((2, 4), {k}) | {a}.triu({i}) | {a} @ {b}.mT
torch.empty_like({a}).copy_({b})
""")
REDUCTIONS = _split("""
{a}.sum({d}) | {a}.sum() | {a}.sum({d}, keepdim=True) | {a}.amax({d}, keepdim=True) | {a}.min({d}).values
{a}.argmax({d}) | {a}.cumsum({d}) | ({a} > 0).any({d}) | ({a} > -2).all({d}) | {a}.count_nonzero({d})
{a}.sign().prod({d}) | {a}.sort({d}).values | {a}.topk(min({size}, {w}), {d}).values | {a}.diff(dim={d})
""")
SIZES = _split("""
torch.arange({n}) | torch.arange({p}, {n}, {w}) | torch.arange({n}, 0, -1) | torch.full(({n},), {k}) | {a} + {m}
torch.full((), {m}) | torch.full((2,), {m}) | {a}.new_ones({n}, 2) | {a}.new_zeros({a}.shape) | {a} * ({size} * 0.5)
{a}.clamp(max={m}) | {a} + {a}.numel() % 7 | torch.ones({size}, {n}).tril({i}) | torch.eye({n}) | {a}.roll({m}, {d})
torch.arange({size}) < {m} | {a}[..., None] + torch.arange({n}) | {a} + torch.arange({a}.size(-1))
""")
MOVES = _split("""
torch.cat([{a}, {b}], {d}) | torch.cat([{a}, {a}[{at}{s}]], {d}) | torch.cat([{a}[{at}{p}:], {a}[{at}:{p}]], {d})
torch.stack([{a}, {a}], {d}) | torch.stack([{a}, {b}], {d}) | {a}.flip({d}) | {a}.roll({p}, {d}) | {a}.tile(({w},))
{a}.repeat_interleave(2, {d}) | {a}[None].repeat({n}, *[1] * {a}.dim()) | F.pad({a}, (1, {i}), value={k})
F.pad({a}, (0, -{a}.size(-1) % {w})) | F.pad({a}, (0, {p} - {a}.size(-1))) | F.pad({a}, ({i}, 0, {j}, {n}))
F.pad({a}, ({j}, {w}), mode='reflect') | F.pad({a}, ({w}, {j}), mode='replicate') | F.pad({a}, (1, 1), mode='circular')
""")
WINDOWS = _split("""
F.max_pool1d({a}, 2) | F.max_pool1d({a}, 3, {w}, 1) | F.max_pool1d({a}, 2, {w}, ceil_mode=True) | F.avg_pool1d({a}, 2)
F.avg_pool1d({a}, 2, {w}, {j}, ceil_mode=True) | F.max_pool2d({a}[None], 2, {w}, {j}) | F.avg_pool2d({a}[None], 2, 1)
F.max_pool2d(F.pad({a}[None], (0, 1, {j}, 1)), 2) | F.adaptive_max_pool1d({a}, {w}) | F.max_pool1d({a}, {a}.size(-1))
F.conv1d({a}.unsqueeze(-2), torch.tensor([[[1.0, -1, 2]]]), stride={w}, padding={j})
F.conv1d({a}, torch.tensor([[[1.0, 0], [-1, 1]]]), padding='same', dilation={w})
F.conv2d({a}.unsqueeze(-3), torch.tensor([[[[1.0, 0], [-1, 1]]]]), stride={w}, padding={j})
F.conv_transpose1d({a}.unsqueeze(-2), torch.tensor([[[1.0, -1, 1]]]), stride={w}, padding={j})
F.interpolate({a}[None], scale_factor=2.0) | F.interpolate({a}[None], scale_factor=0.5)
""")
INDEXING = _split("""
{a}[..., [1, 0]] | {a}[{at}[0, -1]] | {a}[{at}torch.arange({n})] | {a}[{at}torch.arange({size}) - {w}]
{a}.index_select({d}, torch.arange(0, {size}, 2)) | {a}.gather({d}, {a}.argmax({d}, keepdim=True))
{a}[{at}({b} > 0).long()] | {a}[torch.arange({a}.size(0)), {b}.argmax(-1)] | {a}[{a} > {k}] | {a}[{b} > 0]
{a}[{at}torch.arange({size}) % 2 == 0] | {a}.masked_select({b} > 0) | ({a} > 0).nonzero() | {a}[{a} > 0][:{w}]
{a}.scatter({d}, {a}.argmin({d}, keepdim=True), {k}) | {a}.index_add({d}, torch.arange({size}) // 2, {a})
""")
# These round, so nothing is computed from them.
ROUNDED = _split("""
{a}.mean({d}) | {a}.mean() | {a}.var({d}) | {a}.std() | {a}.softmax({d}) | {a}.logsumexp({d}) | {a}.norm(dim={d})
{a} / {n} | {a}.sum({d}) / {size} | {a} * {size} ** -0.5 | {a} * ({n} / {size}) | F.adaptive_avg_pool1d({a}, {w})
F.avg_pool1d({a}, 3, {w}, 1, count_include_pad=False) | F.interpolate({a}[None], size={n}, mode='linear')
torch.linspace(0, 1, {n}) | F.layer_norm({a}, {a}.shape[-1:], eps=0.1)
""")
WRITES = _split("""
{a}.add_({b}) | {a}.sub_({b}) | {a}.mul_({b}) | {a}.copy_({b}) | {a}.add_({k}) | {a}.mul_({k}) | {a}.fill_({k})
{a}.zero_() | {a}.neg_() | {a}.relu_() | {a}.clamp_(max={k}) | {a}.masked_fill_({b} > 0, {k}) | {a}.gt_({b})
{a}[{at}{s}] = {b} | {a}[{at}{s}] = {k} | {a}[{at}{s}] += {k} | {a}[{at}{s}] = {b}[{at}{s}] | {a}[{s}, {z}] *= -1
{a}[{i}] = {b} | {a}[{at}{p}] += {k} | {a}[{a} > 1] = {k} | {a}[{b} > 0] = {k} | {a}[[1, 0]] = {b} | {a}.add_({m})
{a}[..., [0, 2]] += 1 | {a}.index_fill_({d}, torch.tensor([1]), {k}) | {a}.tril_() | {a}.logical_not_()
{a}[{at}torch.arange({n})] = {k} | torch.mul({b}.expand_as({a}), {k}, out={a}) | {a}.cumsum_({d})
{a}.transpose_({d}, {e}) | {a}.unsqueeze_({d})
""")
BRANCHES = _split("""
{a} + 1 if bool({c}) else {a} - 1 | {a}.flip({d}) if bool({c}) else {a} * 2 | {a}[{at}1:] if bool({c}) else {a} + 1
{a}[{at}:{p}] + 1 if bool({size} > {p}) else {a} | F.pad({a}, (0, 1)) if bool({a}.size(-1) % 2) else {a} - 1
{a} + {b} if bool({c}) else {a} + 3 | {a} + int({size} * {r}) | {a} - int(round({size} * {r}))
""")
CHECKS = _split("torch._check({c})")

# Of sizes x and y. Those in COUNTS are never negative. torch.export.save cannot write a graph that rounds a size with
# round(), math.ceil() or math.floor(), so those occur only in guards.
COUNTS = _split("""
{x} | {x} | {x} | {x} + {w} | {x} // {w} | ({x} + 1) // 2 | {x} % {w} | {x} * 2 | min({x}, {l}) | max({x}, {l})
min({x}, {y}) | max({x}, {y}) | {x} + {y} | max({x} - {w}, 0) | torch.sym_int({x} / {w} + 0.5)
torch.sym_int({x} * {r}) | -(-{x} // {w}) | {x} // {w} * {w}
""")
NUMBERS = COUNTS + _split("""
{x} - {w} | {x} - {l} | {l} - {x} | {x} - {y} | -{x} | ({x} - {l}) // {w} | ({x} - {l}) % {w} | {x} // -{w}
{x} % -{w} | {x} // {y} | {x} % {y} | {l} // {x} | {x} * {y} % 11 | torch.sym_int(({x} - {l}) * {r})
{x} * {w} // {x}
""")
CONDITIONS = _split("""
{x} > {l} | {x} <= {l} | {x} >= {l} | {x} < {l} | {x} != {l} | {x} == 1 | {x} > 1 | {x} > 0
{x} % 2 == 0 | {x} % 3 != 1
{x} > {y} | {x} <= {y} | {x} == {y} | {x} != {y} | {x} + {y} > {l} | {x} * {y} < 40 | {x} // 2 > {w} | {x} * {r} > {w}
min({x}, {y}) > {w} | math.ceil({x} / {w}) > 2 | math.floor({x} * {r}) <= {w} | abs({x} - {l}) < 3
""")
