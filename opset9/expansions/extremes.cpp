// Expansions of Max, Min and Clip.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::extremes_expansions {
namespace {

using namespace common;

Value expand_clip(Context& cx, Value x, const Arg& low, const Arg& high) {
  return between(x, low.is_none() ? cx.attribute("min") : low, high.is_none() ? cx.attribute("max") : high);
}

template <bool Largest>
Value expand_extreme(Context&, const AllArguments& inputs) {
  auto best = inputs.items.at(0).as<Value>();
  for (std::size_t i = 1; i < inputs.items.size(); ++i) {
    const auto next = inputs.items[i].as<Value>();
    const Value wins = Largest ? next > best : next < best;
    best = where(is_floating(next.dtype()) ? wins | is_nan(next) : wins, next, best);
  }
  return best;
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("Max", since(9), expand_extreme<true>);
  pack.expansion("Min", since(9), expand_extreme<false>);
  pack.expansion("Clip", since(9), expand_clip);
}

}  // namespace opweave::opset9::extremes_expansions
