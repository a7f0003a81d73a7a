// Without VNNI, x86 kernels add pairs of products of uint8 and int8 in 16 bits, where they saturate. Their kernels for
// two uint8 operands do not, and the same levels are uint8 once they and their zero point are 128 higher.
#include <algorithm>
#include <unordered_set>

#include "exporter/passes/onnx/workarounds/editor.hpp"
#include "exporter/passes/onnx/workarounds/quantized_operand.hpp"
#include "ir/tensors/lazy.hpp"

namespace opweave::impl::workarounds {
namespace {

constexpr int shift = 128;

class Shifted : public Derived {
 public:
  explicit Shifted(const TensorPtr& levels) : Derived(u8, levels->shape(), levels) {}

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    base()->read(first, count, out);
    for (std::byte& level : std::span(out, static_cast<std::size_t>(count))) level ^= std::byte{shift};
  }
};

bool may_overflow(const Value& levels) {
  constexpr int largest_safe = 64;  // 2 * 255 * 64 fits in 16 bits
  if (levels.type.dtype != i8) return false;
  if (!levels.is_constant()) return true;
  std::vector<std::int8_t> chunk;
  for (std::int64_t first = 0; first < levels.data->numel(); first += std::ssize(chunk)) {
    chunk.resize(static_cast<std::size_t>(std::min(staging_bytes, levels.data->numel() - first)));
    levels.data->read(first, std::ssize(chunk), std::as_writable_bytes(std::span(chunk)).data());
    if (std::ranges::any_of(chunk, [](int level) { return std::abs(level) > largest_safe; })) return true;
  }
  return false;
}

Value* shifted(Editor& editor, Value* levels) {
  Builder& builder = editor.builder;
  if (levels->is_constant()) return editor.model.add_constant(std::make_shared<Shifted>(levels->data), levels->name);
  if (const Node* quantizer = made_by(levels, "QuantizeLinear");
      quantizer != nullptr && quantizer->input(2) != nullptr) {
    const Values inputs{quantizer->inputs[0], quantizer->inputs[1], shifted(editor, quantizer->inputs[2])};
    return builder.op(quantizer->op, inputs, quantizer->attributes);
  }
  return builder.cast(builder.op("Add", {builder.cast(levels, i32), editor.number(shift, i32)}), u8);
}

/// The runtime moves a DequantizeLinear past pools and slices too.
bool is_quantized(const Value* value) {
  value = before_rearranging(value);
  const Node* maker = value->producer;
  if (maker != nullptr && (maker->is("MaxPool") || maker->is("Slice"))) return is_quantized(maker->inputs[0]);
  return dequantizer_of(value) != nullptr;
}

}  // namespace

void make_weights_unsigned(Editor& editor) {
  std::unordered_set<const Node*> dequantizers;
  std::unordered_set<const Node*> read;
  for_each_node(editor.model.main(), [&](const Node& node) {
    if (is_reshape(node) || node.is("Transpose")) return;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Node* weight = node.inputs[i] != nullptr ? dequantizer_of(node.inputs[i]) : nullptr;
      if (weight == nullptr || is_from_quantizer(*weight) || dequantizers.contains(weight)) continue;
      // With session.x64quantprecision the runtime converts weights itself, and fails on one with several readers.
      const bool is_shared = !read.insert(weight).second && weight->inputs[0]->is_constant();
      const bool may_fuse = i == 1 && is_product(node) && is_quantized(node.inputs[0]);
      if ((is_shared || may_fuse) && may_overflow(*weight->inputs[0])) dequantizers.insert(weight);
    }
  });
  if (dequantizers.empty()) return;
  editor.each_node([&](const Node& node) -> Values {
    if (!dequantizers.contains(&node)) return {};
    Builder& builder = editor.builder;
    Value* scale = node.inputs[1];
    Value* zero_point = node.input(2) != nullptr
                            ? shifted(editor, node.inputs[2])
                            : builder.op("Expand", {editor.number(shift, u8), builder.op("Shape", {scale})});
    return {builder.op(node.op, {shifted(editor, node.inputs[0]), scale, zero_point}, node.attributes)};
  });
}

}  // namespace opweave::impl::workarounds
