// Running a node in a wider dtype where the target lacks its own, if no value can change.
#include <algorithm>

#include "ir/legality/conformance.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl {
namespace {

/// What an operator does with its elements, which decides the dtypes that can stand in for theirs.
enum class Use : std::uint8_t {
  opaque,   ///< depends on the dtype itself
  rounds,   ///< floating-point arithmetic, which PyTorch too does in float32 for 16-bit floats
  wraps,    ///< integer arithmetic, whose low bits do not depend on the width
  counts,   ///< the same, and never zero where the logical operation on bools is true
  selects,  ///< moves or compares elements, so any dtype that holds them all will do
};

constexpr std::string_view opaque_ops = "BitCast Cast CastLike Constant If Loop Scan";
constexpr std::string_view wrapping_ops = "BitShift BitwiseNot Div Mod Neg PRelu Range Sub";
constexpr std::string_view counting_ops =
    "Add BitwiseAnd BitwiseOr BitwiseXor CumSum Einsum MatMul Mul ReduceL1 ReduceSum ReduceSumSquare "
    "Abs CumProd ReduceProd";
constexpr std::string_view selecting_ops =
    "ArgMax ArgMin CenterCropPad Clip Compress Concat ConstantOfShape DepthToSpace Equal Expand EyeLike Flatten Gather "
    "GatherElements GatherND GlobalMaxPool Greater GreaterOrEqual Identity IsInf IsNaN Less LessOrEqual Max MaxPool "
    "MaxUnpool Min NonZero OneHot Pad ReduceMax ReduceMin Relu Reshape ReverseSequence Scatter Shape Sign Size Slice "
    "SpaceToDepth Split Squeeze TensorScatter Tile TopK Transpose Trilu Unique Unsqueeze Where";

Use use_of(const Node& node, std::size_t input) {
  if (!node.domain.empty()) return Use::rounds;
  if (among(node.op, opaque_ops)) return Use::opaque;
  if (among(node.op, selecting_ops)) return Use::selects;
  if (among(node.op, counting_ops)) return Use::counts;
  if (among(node.op, wrapping_ops)) return Use::wraps;
  if (among(node.op, "ScatterElements ScatterND")) {
    return among(text_of(node, "reduction", "none"), "add mul") ? Use::counts : Use::selects;
  }
  if (among(node.op, "Resize Upsample") && input == 0 && text_of(node, "mode", "nearest") == "nearest")
    return Use::selects;
  // Runtimes take integer powers through floats, which do not wrap: only the exponent may change.
  return node.op == "Pow" && input == 1 ? Use::selects : Use::rounds;
}

/// The dtypes that hold every value of `dtype`, the cheapest first.
std::vector<DType> embeddings(DType dtype) {
  switch (dtype) {
    case boolean:
      return {u8, i32, i64, f32};
    case u8:
    case u16:
      return {i32, i64, u32, u64, f32};
    case i8:
    case i16:
      return {i32, i64, f32};
    case i32:
      return {i64, f64};
    case u32:
      return {i64, u64, f64};
    case f16:
    case bf16:
    case f8e4m3fn:  // f8e5m2 is not here: the cast back would saturate its infinities
    case f8e4m3fnuz:
    case f8e5m2fnuz:
      return {f32};
    case f32:
      return {f64};
    default:
      return {};
  }
}

bool may_be_empty(const Value& value) {
  return !value.type.dims || std::ranges::any_of(*value.type.dims, [](Sym size) { return size.lowest() <= 0; });
}

/// `dtype`, and then the dtypes in which `node` gives the same values.
std::vector<DType> equivalent_dtypes(const Node& node, std::size_t input, DType dtype) {
  const Use use = use_of(node, input);
  // The maximum of no elements is the lowest value, which is false only in an unsigned dtype.
  const bool needs_unsigned = dtype == boolean && node.is("ReduceMax") && may_be_empty(*node.inputs[0]);
  std::vector<DType> dtypes{dtype};
  for (const DType wider : embeddings(dtype)) {
    bool same_values = use == Use::selects && (!needs_unsigned || is_unsigned(wider));
    if (use != Use::opaque && (dtype == f16 || dtype == bf16)) same_values = true;
    if (use == Use::wraps) same_values |= is_integer(dtype) && is_integer(wider);
    if (use == Use::counts) same_values |= is_integer(wider) && wider != u8;
    if (same_values) dtypes.push_back(wider);
  }
  return dtypes;
}

/// The dtype that an attribute gives the first output, or undefined.
DType carried_dtype(const Node& node, const OperatorSchema& schema) {
  if (node.is("ConstantOfShape")) {
    const auto* value = node.attribute<TensorPtr>("value");
    return value != nullptr ? (*value)->dtype() : f32;
  }
  if (schema.definition == nullptr || schema.attribute("dtype") == nullptr) return undefined;
  DType fallback = node.inputs.empty() ? f32 : node.inputs[0]->type.dtype;
  if (node.is("Multinomial")) fallback = i32;
  return static_cast<DType>(node.integer("dtype", static_cast<std::int64_t>(fallback)));
}

std::vector<Attribute> carrying(const Node& node, DType dtype) {
  std::vector<Attribute> attributes = node.attributes;
  if (node.is("ConstantOfShape")) {
    const auto* value = node.attribute<TensorPtr>("value");
    const std::int64_t zero = 0;
    return {{"value", value != nullptr ? converted(*value, dtype) : tensor_of_integers(dtype, {1}, {&zero, 1})}};
  }
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "dtype"; });
  attributes.push_back({"dtype", static_cast<std::int64_t>(dtype)});
  std::ranges::sort(attributes, {}, &Attribute::name);
  return attributes;
}

/// The operands that share a type variable and a dtype, and so change together.
struct Group {
  std::string_view variable;
  std::vector<DType> dtypes;  ///< their own, and then the wider ones
  std::size_t chosen = 0;
};

/// Tries the wider dtypes of all groups against the target, on a copy of the node.
class Search {
 public:
  Search(const Target& target, const Node& node, std::size_t outputs, const OperatorSchema& schema)
      : target_(target), node_(node), outputs_(outputs), schema_(schema), carried_(carried_dtype(node, schema)) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != nullptr) add_group(schema.input(i)->type_variable, i, node.inputs[i]->type.dtype);
    }
    if (carried_ != undefined) add_group(schema.output(0)->type_variable, 0, carried_);
  }

  std::optional<Widening> run() {
    std::optional<Widening> by_expanded_casts;
    while (advance()) {
      Widening widening = chosen();
      if (!is_accepted(widening)) continue;
      if (std::ranges::all_of(groups_, [&](const Group& group) { return has_casts(group); })) return widening;
      if (!by_expanded_casts) by_expanded_casts = std::move(widening);
    }
    return by_expanded_casts;
  }

 private:
  /// With `undefined`, the first of that variable.
  [[nodiscard]] const Group* group(std::string_view variable, DType dtype) const {
    for (const Group& group : groups_) {
      if (group.variable == variable && (dtype == undefined || group.dtypes.front() == dtype)) return &group;
    }
    return nullptr;
  }

  void add_group(std::string_view variable, std::size_t input, DType dtype) {
    if (group(variable, dtype) == nullptr) groups_.push_back({variable, equivalent_dtypes(node_, input, dtype)});
  }

  /// Counts through the combinations. False after the last.
  bool advance() {
    for (Group& group : groups_) {
      if (++group.chosen < group.dtypes.size()) return true;
      group.chosen = 0;
    }
    return false;
  }

  [[nodiscard]] Widening chosen() const {
    Widening widening{.attributes = node_.attributes};
    for (std::size_t i = 0; i < node_.inputs.size(); ++i) {
      const Value* input = node_.inputs[i];
      const Group* own = input != nullptr ? group(schema_.input(i)->type_variable, input->type.dtype) : nullptr;
      widening.inputs.push_back(own != nullptr && own->chosen > 0 ? own->dtypes[own->chosen] : undefined);
    }
    for (std::size_t i = 0; i < outputs_; ++i) {
      const Group* own = group(schema_.output(i)->type_variable, undefined);
      widening.outputs.push_back(own != nullptr && own->chosen > 0 ? own->dtypes.front() : undefined);
    }
    if (carried_ != undefined) widening.attributes = carrying(node_, output_dtype(0));
    return widening;
  }

  /// Undefined if only inference can tell.
  [[nodiscard]] DType output_dtype(std::size_t index) const {
    if (const Group* own = group(schema_.output(index)->type_variable, undefined)) return own->dtypes[own->chosen];
    return index < node_.outputs.size() ? node_.outputs[index]->type.dtype : undefined;
  }

  /// Whether the profile takes the Casts to a group's chosen dtype and back.
  [[nodiscard]] bool has_casts(const Group& group) const {
    Value own{.type = {group.dtypes.front()}};
    Value wide{.type = {group.dtypes[group.chosen]}};
    const auto takes = [&](Value& from, Value& to) {
      return !target_.check_profile({{}, "Cast", {&from}, {&to}, {{"to", static_cast<std::int64_t>(to.type.dtype)}}});
    };
    return group.chosen == 0 || (takes(own, wide) && takes(wide, own));
  }

  [[nodiscard]] bool is_accepted(const Widening& widening) const {
    std::deque<Value> values;
    Node trial{node_.domain, node_.op, node_.inputs, {}, widening.attributes};
    for (std::size_t i = 0; i < trial.inputs.size(); ++i) {
      if (widening.inputs[i] == undefined) continue;
      trial.inputs[i] = &values.emplace_back(*trial.inputs[i]);
      trial.inputs[i]->type.dtype = widening.inputs[i];
    }
    for (std::size_t i = 0; i < outputs_; ++i) {
      trial.outputs.push_back(&values.emplace_back(i < node_.outputs.size() ? *node_.outputs[i] : Value()));
      trial.outputs[i]->type.dtype = output_dtype(i);
    }
    return !structural_mismatch(trial, outputs_, schema_, target_.opset()) &&
           mistyped_value(trial, schema_) == nullptr && !target_.check_profile(trial);
  }

  const Target& target_;
  const Node& node_;
  std::size_t outputs_;
  const OperatorSchema& schema_;
  DType carried_;
  std::vector<Group> groups_;
};

}  // namespace

std::optional<Widening> Target::widening(const Node& node, std::size_t outputs) const {
  const OperatorSchema* found = schema(node.domain, node.op);
  if (found == nullptr || !is_available(*found)) return std::nullopt;
  if (outputs == 0 || found->output(outputs - 1) == nullptr) return std::nullopt;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (found->input(i) == nullptr || (node.inputs[i] != nullptr && node.inputs[i]->type.sequence)) return std::nullopt;
  }
  if (found->output(0)->tensors.bits == 0) return std::nullopt;  // a sequence cannot be cast back
  return Search(*this, node, outputs, *found).run();
}

}  // namespace opweave::impl
