// What the later forms of the scatter blocks share.
#pragma once

#include "shapes.hpp"

namespace opweave::common {

/// The rule for ScatterElements with one of these reductions.
inline Callback scatter_elements_with(std::vector<std::string_view> reductions) {
  return [reductions = std::move(reductions)](Context& cx, Value x, std::int64_t axis, Value indices, Value updates,
                                              std::string_view reduction) {
    if (std::ranges::count(reductions, reduction) == 0) decline("is not for the reduction " + std::string(reduction));
    const Arg attribute = reduction == "none" ? Arg() : Arg(reduction);
    return cx.op("ScatterElements", {x, indices, updates}, {{"axis", axis}, {"reduction", attribute}});
  };
}

/// A rule of weave::add_slices, with an index for each element.
inline Value add_slices_by_element(Context& cx, Value x, std::int64_t axis, Value indices, Value updates) {
  const Value spread = weave::expand(cx, along(cx, indices, axis, x.rank()), updates.shape());
  return weave::scatter_elements(cx, x, axis, spread, updates, "add");
}

}  // namespace opweave::common
