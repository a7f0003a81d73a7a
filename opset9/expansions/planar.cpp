// Expansions for toolchains that convolve and pool only images: a signal is an image of one row.
#include "plugins/common/layers.hpp"

namespace opweave::opset9::planar_expansions {
namespace {

using namespace common;

Attributes planar_attributes(Context& cx) {
  Attributes attributes;
  for (const char* name : {"auto_pad", "ceil_mode", "count_include_pad", "group"}) {
    attributes.push_back({name, cx.attribute(name)});
  }
  const auto extend = [&](const char* name, std::int64_t for_rows) {
    const auto given = cx.attribute(name).as<std::optional<Ints>>();
    Ints both;
    for (const std::int64_t along : given.value_or(Ints{})) both.insert(both.end(), {for_rows, along});
    if (given) attributes.push_back({name, both});
  };
  for (const char* name : {"dilations", "kernel_shape", "strides"}) extend(name, 1);
  extend("pads", 0);
  return attributes;
}

Callback as_image(const char* op) {
  return [op](Context& cx, const AllArguments& arguments) {
    Args inputs = arguments.items;
    if (inputs[0].as<Value>().rank() != 3) decline("has another form only in one dimension");
    for (Arg& input : inputs) {
      if (!input.is_none() && input.as<Value>().rank() == 3) input = weave::unsqueeze(cx, input.as<Value>(), {2});
    }
    Args results = cx.ops(op, cx.about(OPW_ABOUT_OUTPUTS).as<std::size_t>(), inputs, planar_attributes(cx));
    for (Arg& result : results) result = weave::squeeze(cx, result.as<Value>(), {2});
    return Arg::tuple(std::move(results));
  };
}

}  // namespace

void add_to(Pack& pack) {
  for (const char* op : {"AveragePool", "Conv", "MaxPool"}) pack.expansion(op, since(9), as_image(op));
}

}  // namespace opweave::opset9::planar_expansions
