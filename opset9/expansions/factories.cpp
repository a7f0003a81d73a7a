// Expansions of OneHot.
#include "plugins/common/shapes.hpp"

namespace opweave::opset9::factories_expansions {
namespace {

using namespace common;

Value expand_one_hot(Context& cx, Value indices, Value depth, Value values) {
  const std::int64_t rank = indices.rank() + 1;
  const std::int64_t axis = axis_of(cx.attribute("axis").value_or<std::int64_t>(-1), rank);
  const SymInt classes = cx.to_size(cx.cast(depth, i64));
  const Value hot = equal(weave::unsqueeze(cx, weave::wrap_indices(cx, indices, classes), {axis}),
                          along(cx, weave::iota(cx, classes), axis, rank));
  return pick(cx, values, 0, cx.cast(hot, i64));
}

}  // namespace

void add_to(Pack& pack) { pack.expansion("OneHot", since(9), expand_one_hot); }

}  // namespace opweave::opset9::factories_expansions
