// Expansions for toolchains whose recurrent layers take a batch of 1: a node for each item.
#include "plugins/common/layers.hpp"

namespace opweave::opset9::recurrent_batches_expansions {
namespace {

using namespace common;

constexpr std::int64_t largest_batch = 64;

/// The inputs X, initial_h and initial_c, which have the batch as their second axis.
constexpr std::array<std::size_t, 3> batched_inputs{0, 5, 6};
constexpr std::size_t sequence_lengths = 4;

Callback item_by_item(const char* op) {
  return [op](Context& cx, const AllArguments& arguments) {
    const Args& inputs = arguments.items;
    const SymInt batch = inputs[0].as<Value>().size(1);
    if (!batch.known() || *batch < 2 || *batch > largest_batch) decline("splits only a static batch of 2 to 64");
    if (cx.attribute("layout").value_or(0) != 0) decline("needs time as the first axis");
    if (inputs.size() > sequence_lengths && !inputs[sequence_lengths].is_none()) decline("needs equal lengths");
    Attributes attributes;
    for (const char* name : {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size",
                             "input_forget", "linear_before_reset"}) {
      attributes.push_back({name, cx.attribute(name)});
    }
    std::vector<Values> outputs(cx.about(OPW_ABOUT_OUTPUTS).as<std::size_t>());
    for (std::int64_t item = 0; item < *batch; ++item) {
      Args own = inputs;
      for (const std::size_t i : batched_inputs) {
        if (i < own.size() && !own[i].is_none()) own[i] = weave::slice(cx, own[i].as<Value>(), 1, item, item + 1);
      }
      const Args results = cx.ops(op, outputs.size(), own, attributes);
      for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(results[i].as<Value>());
    }
    Args joined;
    for (const Values& items : outputs) joined.emplace_back(weave::concat(cx, items, joined.empty() ? 2 : 1));
    return Arg::tuple(std::move(joined));
  };
}

}  // namespace

void add_to(Pack& pack) {
  for (const char* op : {"GRU", "LSTM"}) pack.expansion(op, since(9), item_by_item(op));
}

}  // namespace opweave::opset9::recurrent_batches_expansions
