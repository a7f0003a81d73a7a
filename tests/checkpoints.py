"""Small checkpoints, and what their tests share."""

import numpy as np
import onnxruntime
import torch
import transformers

SMALL = {
    "vocab_size": 200, "hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 48,
    "initializer_range": 0.2, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2,
}  # fmt: skip


def saved(folder, kind="llama", auto="AutoModelForCausalLM", dtype=torch.float32, seed=0, base=SMALL, **settings):
    """Writes a checkpoint in several shards, and returns its folder."""
    torch.manual_seed(seed)
    config = settings.get("config") or transformers.AutoConfig.for_model(kind, **base | settings)
    getattr(transformers, auto).from_config(config).to(dtype).save_pretrained(folder, max_shard_size="40KB")
    return folder


def loaded(folder, auto="AutoModelForCausalLM"):
    return getattr(transformers, auto).from_pretrained(folder, dtype=torch.float32).eval()


def logits_in_steps(file, ids, mask, steps):
    """As a client that knows only the names of the ports."""
    session = onnxruntime.InferenceSession(file)
    pasts = [port for port in session.get_inputs() if port.name.startswith("past")]
    cache = {p.name: np.zeros([len(ids), *(n if isinstance(n, int) else 0 for n in p.shape[1:])], "f") for p in pasts}
    positions, logits, done = (mask.cumsum(1) - 1).clamp(min=0), [], 0
    for count in steps:
        new = np.s_[:, done : (done := done + count)]
        text = {"input_ids": ids[new], "attention_mask": mask[:, :done], "position_ids": positions[new]}
        feed = {port.name: text[port.name].numpy() for port in session.get_inputs() if port.name in text}
        first, *presents = session.run(None, feed | cache)
        cache = dict(zip(cache, presents, strict=True))
        logits.append(first)
    return np.concatenate(logits, 1)


def assert_decodes(file, model, padding=2, batch=3, steps=(5, 1, 1, 3)):
    """Against one call of PyTorch on the whole text."""
    ids = torch.randint(3, 200, (batch, sum(steps)), generator=torch.Generator().manual_seed(1))
    mask = torch.ones_like(ids)
    mask[0, :padding] = 0
    with torch.no_grad():
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        want = model(input_ids=ids, attention_mask=mask, position_ids=positions, use_cache=False).logits
    got, real = logits_in_steps(file, ids, mask, steps), mask.bool().numpy()
    np.testing.assert_allclose(got[real], want.numpy()[real], rtol=1e-3, atol=2e-4)
