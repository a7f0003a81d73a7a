// What the losses share.
#pragma once

#include "plugins/common/layers.hpp"

namespace opweave::common {

enum class Reduction : std::uint8_t { none, mean, sum };

inline Reduction reduction_numbered(std::int64_t number) {
  if (number < 0 || number > 2) decline("has an unknown reduction");
  return static_cast<Reduction>(number);
}

inline Value reduce_losses(Context& cx, Value losses, std::int64_t reduction) {
  if (reduction_numbered(reduction) == Reduction::none) return losses;
  return cx.call(reduction_numbered(reduction) == Reduction::mean ? "aten::mean" : "aten::sum", {losses});
}

}  // namespace opweave::common
