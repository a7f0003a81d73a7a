// The pack behind --quantize. It rewrites the whole graph, and its weights are computed as the model is written.
#include "job.hpp"

OPWEAVE_PACK(pack, "quantize") {
  using namespace opweave;
  pack.option("mode", "int8");
  pack.option("exclude", "");
  pack.option("block_size", 0);
  pack.option("ranges", "percentile");
  pack.option("percentile", 99.999);
  pack.option("activations", "auto");
  pack.option("per_channel", true);
  pack.rewrite("*", since(9), [](Context& cx, const AllArguments& given) {
    WholeGraph graph(cx, given);
    const auto mode = cx.option("mode").as<std::string>();
    if (mode == "int4" || mode == "int8") {
      quantize::quantize_weights(cx, graph, mode == "int4" ? 4 : 8);
    } else if (mode == "dynamic-int8") {
      quantize::quantize_dynamically(cx, graph);
    } else if (mode == "static-int8") {
      quantize::quantize_statically(cx, graph);
    } else {
      decline("quantize.mode is '" + mode + "', which --quantize does not take");
    }
  });
}
