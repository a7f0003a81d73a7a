#include "ir/onnx/ir_version.hpp"

#include <algorithm>
#include <array>

#include "ir/onnx/functions.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl {
namespace {

bool has_float8(const std::vector<Value*>& values) {
  return std::ranges::any_of(values,
                             [](const Value* value) { return value != nullptr && is_float8(value->type.dtype); });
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
  constexpr int with_float8 = 9;
  int version = std::max(ir_version_at(model.opsets.at("")), model.least_ir_version);
  if (!model.functions.empty()) version = std::max(version, with_functions);
  if (std::ranges::any_of(model.functions, has_attribute_defaults))
    version = std::max(version, with_attribute_defaults);
  if (version >= with_float8) return version;
  bool float8 = has_float8(model.main().inputs) || has_float8(model.main().outputs);
  for_each_node(model.main(),
                [&](const Node& node) { float8 = float8 || has_float8(node.inputs) || has_float8(node.outputs); });
  return float8 ? with_float8 : version;
}

}  // namespace opweave::impl
