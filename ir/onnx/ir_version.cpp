#include "ir/onnx/ir_version.hpp"

#include <algorithm>
#include <array>

#include "ir/onnx/functions.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl {
namespace {

constexpr int with_float8 = 9;
constexpr int with_4_bits = 10;

/// The IR version that their dtypes need, if that is one of the two above.
int version_for(const std::vector<Value*>& values) {
  int version = 0;
  for (const Value* value : values) {
    const DType dtype = value != nullptr ? value->type.dtype : undefined;
    if (is_floating(dtype) && bytes_of(dtype) == 1) version = std::max(version, with_float8);
    if (bits_of(dtype) == 4) version = with_4_bits;
  }
  return version;
}

}  // namespace

int ir_version_at(int opset) {
  // IR 4 came with opset 9. Each later version, up to 13, came with one of these.
  constexpr std::array first_opsets{10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 4 + static_cast<int>(std::ranges::count_if(first_opsets, [&](int first) { return first <= opset; }));
}

int ir_version(const Model& model) {
  constexpr int with_functions = 8;
  constexpr int with_attribute_defaults = 9;
  int version = std::max(ir_version_at(model.opsets.at("")), model.least_ir_version);
  if (!model.functions.empty()) version = std::max(version, with_functions);
  if (std::ranges::any_of(model.functions, has_attribute_defaults))
    version = std::max(version, with_attribute_defaults);
  if (version >= with_4_bits) return version;
  version = std::max({version, version_for(model.main().inputs), version_for(model.main().outputs)});
  for_each_node(model.main(), [&](const Node& node) {
    version = std::max({version, version_for(node.inputs), version_for(node.outputs)});
  });
  return version;
}

}  // namespace opweave::impl
