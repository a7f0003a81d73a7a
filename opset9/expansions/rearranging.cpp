// Expansions of Tile, DepthToSpace and SpaceToDepth.
#include "opset9/formulas/rearranging.hpp"

namespace opweave::opset9::rearranging_expansions {
namespace {

using namespace common;
using namespace rearranging_formulas;

Value expand_tile(Context& cx, Value x, Value repeats) { return repeat_by_expand(cx, x, entries(cx, repeats), false); }

Value expand_depth_to_space(Context& cx, Value x) {
  return depth_to_space(cx, x, cx.attribute("blocksize").as<std::int64_t>(),
                        cx.attribute("mode").value_or<std::string>("DCR"));
}

Value expand_space_to_depth(Context& cx, Value x) {
  return space_to_depth(cx, x, cx.attribute("blocksize").as<std::int64_t>(), "DCR");
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("Tile", since(9), expand_tile);
  pack.expansion("DepthToSpace", since(9), expand_depth_to_space);
  pack.expansion("SpaceToDepth", since(9), expand_space_to_depth);
}

}  // namespace opweave::opset9::rearranging_expansions
