// Pooling.
#include "plugins/common/pooling.hpp"

namespace opweave::opset10::pooling_blocks {
namespace {

using namespace common;

std::pair<Value, Value> max_pool(Context& cx, Value x, const Ints& kernel, const Ints& strides, const Ints& padding,
                                 const Ints& dilations, bool ceil_mode, bool with_indices) {
  const Windows windows = windows_of(std::ssize(kernel), kernel, strides, padding, dilations);
  const Named dilated{"dilations", all_are(dilations, 1) ? Arg() : Arg(dilations)};
  return cx.either(
      [&] {
        require_plain_ceil_mode(windows, x, ceil_mode);
        return max_pool_node(cx, x, windows, with_indices, {dilated, {"ceil_mode", 1}});
      },
      [&] { return max_pool_node(cx, x, ceil_mode ? rounded_up(windows, x) : windows, with_indices, {dilated}); });
}

Value average_pool_in_ceil_mode(Context& cx, Value x, const Ints& kernel, const Ints& strides, const Ints& padding,
                                bool ceil_mode, bool count_padding) {
  if (count_padding && !all_are(padding, 0)) decline("runtimes differ on the divisor of a window that overhangs");
  const Windows windows = windows_of(std::ssize(kernel), kernel, strides, padding);
  require_plain_ceil_mode(windows, x, ceil_mode);
  return pool_node(cx, "AveragePool", 1, x, windows, {{"ceil_mode", 1}, {"count_include_pad", 0}})[0].as<Value>();
}

}  // namespace

void add_to(Pack& pack) {
  pack.blacklist(source_op("weave::max_pool"), since(10), "MaxPool has ceil_mode and dilations now");
  pack.rule("weave::max_pool", since(10), max_pool);
  pack.blacklist(source_op("weave::average_pool"), since(10), "AveragePool has ceil_mode now");
  pack.rule("weave::average_pool", since(10), average_pool_in_ceil_mode);
  pack.rule("weave::average_pool", since(10), average_pool_node);
  pack.harmless(since(10), {"MaxPool", "AveragePool"});
}

}  // namespace opweave::opset10::pooling_blocks
