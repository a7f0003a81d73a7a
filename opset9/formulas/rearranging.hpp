// Repeating and shuffling, by reshapes and transposes.
#pragma once

#include "plugins/common/moving.hpp"

namespace opweave::opset9::rearranging_formulas {

using namespace common;

/// Repeats each axis by way of a new one beside it: in front to repeat it whole, behind to repeat each element.
inline Value repeat_by_expand(Context& cx, Value x, const Sizes& repeats, bool each_element) {
  Sizes shape = x.shape();
  Ints added;
  Sizes spread;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (repeats[i].is(1) || shape[i].is(1)) {
      spread.push_back(repeats[i]);
    } else {
      added.push_back(std::ssize(spread) + (each_element ? 1 : 0));
      spread = joined(spread, each_element ? Sizes{1, repeats[i]} : Sizes{repeats[i], 1});
    }
    shape[i] = shape[i] * repeats[i];
  }
  return weave::reshape(cx, weave::expand(cx, weave::unsqueeze(cx, x, added), spread), shape);
}

/// Sees the last three axes as the five of `split`, puts those in `order`, and merges them into `merged`.
inline Value shuffle_image(Context& cx, Value x, const Sizes& split, const Ints& order, const Sizes& merged) {
  const Sizes batch = part(x.shape(), 0, x.axis(-3));
  const Ints inner = count_up(-std::ssize(split), 0);
  Ints sources;
  for (const std::int64_t axis : order) sources.push_back(inner[axis]);
  x = weave::reshape(cx, x, joined(batch, split));
  return weave::reshape(cx, weave::permute(cx, x, order_moving(x.rank(), sources, inner)), joined(batch, merged));
}

inline Value depth_to_space(Context& cx, Value x, std::int64_t block, std::string_view mode) {
  const SymInt channels = x.size(-3) / block / block;
  const SymInt height = x.size(-2);
  const SymInt width = x.size(-1);
  const Sizes merged{channels, height * block, width * block};
  if (mode == "CRD") return shuffle_image(cx, x, {channels, block, block, height, width}, {0, 3, 1, 4, 2}, merged);
  return shuffle_image(cx, x, {block, block, channels, height, width}, {2, 3, 0, 4, 1}, merged);
}

inline Value space_to_depth(Context& cx, Value x, std::int64_t block, std::string_view mode) {
  const SymInt channels = x.size(-3);
  const SymInt height = x.size(-2) / block;
  const SymInt width = x.size(-1) / block;
  return shuffle_image(cx, x, {channels, height, block, width, block},
                       mode == "CRD" ? Ints{0, 2, 4, 1, 3} : Ints{2, 4, 0, 1, 3},
                       {channels * block * block, height, width});
}

}  // namespace opweave::opset9::rearranging_formulas
