"""python -m repeated_layers: in each decoder of the zoo, at six layers, repeats must change no node or weight."""

import argparse
import fnmatch
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import onnx
import transformers

import opweave
from opweave._pretrained import capture
from yardstick import checkpoints, isolate
from yardstick.__main__ import one_line, warm_up
from yardstick.suites import zoo

LAYERS = 6
_DEPTHS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "decoder_layers", "encoder_layers")


def deepened(settings, layers=2):
    """Lists with an entry for each layer are repeated."""
    deeper = {}
    for key, value in settings.items():
        if isinstance(value, dict) and "model_type" in value:
            value = deepened(value)
        elif isinstance(value, list) and len(value) == layers and ("layer" in key or key.endswith("_types")):
            value = value * (LAYERS // layers)
        deeper[key] = LAYERS if key in _DEPTHS and value == layers else value
    return deeper


def content(file):
    """All that decides what the model computes. Names of values follow from those of the nodes."""
    graph = onnx.load(file).graph
    nodes = [(node.op_type, [*node.input], [*node.output], str(node.attribute)) for node in graph.node]
    return nodes, [tensor.SerializeToString() for tensor in graph.initializer]


def compare(name):
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        try:
            default = transformers.AutoConfig.for_model(name.partition("-")[2])
            config = type(default).from_dict(deepened(zoo.shrunk(default.to_dict())))
            checkpoints.as_decoder(config)
            if zoo.parameters(lambda: transformers.AutoModelForCausalLM.from_config(config)) > zoo.MOST_PARAMETERS:
                return "left out"
            transformers.AutoModelForCausalLM.from_config(config).save_pretrained(scratch / "source")
        except Exception:
            return "left out"
        for capture.REPEATS, folder in ((True, "repeated"), (False, "full")):
            os.environ["XDG_CACHE_HOME"] = str(scratch / f"{folder}-cache")
            try:
                opweave.export_pretrained(scratch / "source", scratch / folder, task="text-generation")
            except opweave.ExportError:
                return "refused" if capture.REPEATS else "differs"
            if capture.REPEATS and b"weave.layer_repeat" not in next(scratch.rglob("*.zip")).read_bytes():
                return "captured in full"
        return "same" if content(scratch / "repeated/model.onnx") == content(scratch / "full/model.onnx") else "differs"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="a glob of case names")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    warm_up()
    counts = Counter()
    for name, result in isolate.each(
        compare, fnmatch.filter(fnmatch.filter(zoo.CASES, "causal-*"), args.only), args.jobs
    ):
        counts["crash" if isinstance(result, Exception) else result] += 1
        print(f"{name}: {one_line(str(result))}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return int(counts["differs"] + counts["crash"] > 0)


if __name__ == "__main__":
    sys.exit(main())
