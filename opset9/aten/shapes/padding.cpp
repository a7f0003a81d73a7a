// Padding and cropping.
#include <cmath>

#include "plugins/common/moving.hpp"

namespace opweave::opset9::padding_rules {
namespace {

using namespace common;

/// PyTorch lists pairs of amounts, from the last axis back.
Value pad_last_axes(Context& cx, Value x, const Sizes& amounts, std::string_view mode, const Scalar& value = 0) {
  Sizes before(x.rank(), 0);
  Sizes after(x.rank(), 0);
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * before.size()) decline("needs at most one pair for each axis");
  for (std::size_t i = 0; i < amounts.size() / 2; ++i) {
    before[before.size() - 1 - i] = amounts[2 * i];
    after[after.size() - 1 - i] = amounts[(2 * i) + 1];
  }
  return weave::pad(cx, x, before, after, mode, value);
}

Value pad(Context& cx, Value x, const Sizes& amounts, std::string_view mode, const Scalar& value) {
  if (mode == "constant") return pad_last_axes(cx, x, amounts, mode, value.is_none() ? Scalar(0) : value);
  if (mode == "reflect") return pad_last_axes(cx, x, amounts, mode);
  if (mode == "replicate") return pad_last_axes(cx, x, amounts, "edge");
  if (mode == "circular") return pad_last_axes(cx, x, amounts, "wrap");
  decline("does not know the mode " + std::string(mode));
}

Value constant_pad(Context& cx, Value x, const Sizes& amounts, const Scalar& value) {
  return pad_last_axes(cx, x, amounts, "constant", value);
}

Callback pad_in_mode(const char* mode) {
  return [mode](Context& cx, Value x, const Sizes& amounts) { return pad_last_axes(cx, x, amounts, mode); };
}

}  // namespace

void add_to(Pack& pack) {
  moves(pack, "aten::pad(Tensor self, SymInt[] pad, str mode=\"constant\", float? value=None) -> Tensor", pad, {0, 3});
  moves(pack, "aten::constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor", constant_pad, {0, 2});
  moves(pack, "aten::_pad_circular(Tensor self, SymInt[] pad) -> Tensor", pad_in_mode("wrap"));
  for (const char* schema : {"aten::reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor",
                             "aten::reflection_pad2d(Tensor self, SymInt[4] padding) -> Tensor",
                             "aten::reflection_pad3d(Tensor self, SymInt[6] padding) -> Tensor"}) {
    moves(pack, schema, pad_in_mode("reflect"));
  }
  for (const char* schema : {"aten::replication_pad1d(Tensor self, SymInt[2] padding) -> Tensor",
                             "aten::replication_pad2d(Tensor self, SymInt[4] padding) -> Tensor",
                             "aten::replication_pad3d(Tensor self, SymInt[6] padding) -> Tensor"}) {
    moves(pack, schema, pad_in_mode("edge"));
  }
}

}  // namespace opweave::opset9::padding_rules
