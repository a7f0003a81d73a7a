#include "ir/legality/conformance.hpp"

#include <algorithm>
#include <array>

#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Mismatch = std::optional<std::string>;

/// Values of a text attribute, and the opsets that have them. The schemas give them only in prose.
struct Choices {
  std::string_view ops;
  std::string_view attribute;
  std::string_view values;
  int first = lowest_opset;
  int last = any_later_opset;
};

constexpr std::array choices{
    Choices{"AveragePool Conv ConvInteger ConvTranspose LpPool MaxPool QLinearConv", "auto_pad",
            "NOTSET SAME_UPPER SAME_LOWER VALID"},
    Choices{"BitShift", "direction", "LEFT RIGHT"},
    Choices{"Cast CastLike", "round_mode", "up down nearest"},
    Choices{"DepthToSpace", "mode", "DCR CRD"},
    Choices{"GRU LSTM RNN", "activations",
            "Affine Elu HardSigmoid LeakyRelu Relu ScaledTanh Sigmoid Softplus Softsign Tanh ThresholdedRelu"},
    Choices{"GRU LSTM RNN", "direction", "forward reverse bidirectional"},
    Choices{"Gelu", "approximate", "none tanh"},
    Choices{"GridSample", "mode", "nearest"},
    Choices{"GridSample", "mode", "bilinear bicubic", 16, 19},
    Choices{"GridSample", "mode", "linear cubic", 20},
    Choices{"GridSample", "padding_mode", "zeros border reflection"},
    Choices{"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "reduction", "none sum mean"},
    Choices{"Pad", "mode", "constant reflect edge"},
    Choices{"Pad", "mode", "wrap", 19},
    Choices{"Resize Upsample", "mode", "nearest linear"},
    Choices{"Resize", "mode", "cubic", 11},
    Choices{"Resize", "coordinate_transformation_mode",
            "half_pixel pytorch_half_pixel align_corners asymmetric tf_crop_and_resize"},
    Choices{"Resize", "coordinate_transformation_mode", "tf_half_pixel_for_nn", 11, 12},
    Choices{"Resize", "coordinate_transformation_mode", "half_pixel_symmetric", 19},
    Choices{"Resize", "keep_aspect_ratio_policy", "stretch not_larger not_smaller"},
    Choices{"Resize", "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"},
    Choices{"RoiAlign", "coordinate_transformation_mode", "half_pixel output_half_pixel"},
    Choices{"RoiAlign", "mode", "avg max"},
    Choices{"ScatterElements ScatterND", "reduction", "none add mul"},
    Choices{"ScatterElements ScatterND", "reduction", "max min", 18},
    Choices{"TensorScatter", "mode", "linear circular"},
};

bool is_choice(const Node& node, std::string_view attribute, std::string_view value, int opset) {
  bool listed = false;
  for (const Choices& row : choices) {
    if (row.attribute != attribute || !among(node.op, row.ops)) continue;
    if (opset >= row.first && opset <= row.last && among(value, row.values)) return true;
    listed = true;
  }
  return !listed;
}

/// Kind lists the alternatives of AttributeValue in their order.
FormalAttribute::Kind kind_of(const AttributeValue& value) { return static_cast<FormalAttribute::Kind>(value.index()); }

Mismatch attribute_mismatch(const Node& node, const OperatorSchema& schema, int opset) {
  for (const Attribute& attribute : node.attributes) {
    const FormalAttribute* formal = schema.attribute(attribute.name);
    if (formal == nullptr) return cat(node.op, "'s attribute ", attribute.name);
    if (formal->kind != kind_of(attribute.value)) return cat(node.op, "'s ", attribute.name, " of this type");
    const auto* text = std::get_if<std::string>(&attribute.value);
    if (text != nullptr && schema.definition != nullptr && !is_choice(node, attribute.name, *text, opset)) {
      return cat(node.op, "'s ", attribute.name, " '", *text, "'");
    }
  }
  for (const FormalAttribute& formal : schema.attributes) {
    if (formal.required && std::ranges::count(node.attributes, formal.name, &Attribute::name) == 0) {
      return cat(node.op, " without the attribute ", formal.name);
    }
  }
  return std::nullopt;
}

bool takes_count(const std::vector<Formal>& formals, std::size_t count) {
  if (!formals.empty() && formals.back().variadic) return count >= formals.size() - 1 + formals.back().least;
  for (std::size_t i = count; i < formals.size(); ++i) {
    if (!formals[i].optional) return false;
  }
  return count <= formals.size();
}

Mismatch arity_mismatch(const Node& node, std::size_t outputs, const OperatorSchema& schema) {
  if (!takes_count(schema.inputs, node.inputs.size()))
    return cat(node.op, " with ", counted(node.inputs.size(), "input"));
  if (outputs == 0 || !takes_count(schema.outputs, outputs)) return cat(node.op, " with ", counted(outputs, "output"));
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == nullptr && !schema.input(i)->optional) {
      return cat(node.op, " without the input ", schema.input(i)->name);
    }
  }
  return std::nullopt;
}

Mismatch disagreement(const Node& node, const OperatorSchema& schema) {
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    const Formal& formal = *schema.input(i);
    if (node.inputs[i] == nullptr || formal.heterogeneous) continue;
    for (std::size_t j = 0; j < i; ++j) {
      if (node.inputs[j] == nullptr || schema.input(j)->type_variable != formal.type_variable) continue;
      const DType first = node.inputs[j]->type.dtype;
      const DType second = node.inputs[i]->type.dtype;
      // Formals of one fixed dtype share no variable, and each is judged on its own.
      const bool fixed = formal.type_variable.starts_with("tensor(");
      if (first != second && !fixed) return cat(node.op, " of ", first, " and ", second);
      break;
    }
  }
  return std::nullopt;
}

Mismatch negative_mismatch(const Node& node) {
  const bool counts_from_back = among(node.op, "Gather LpNormalization OneHot Scatter Split TopK");
  const auto* axes = node.attribute<std::vector<std::int64_t>>("axes");
  if ((node.integer("axis", 0) < 0 && !counts_from_back) ||
      (axes != nullptr && std::ranges::any_of(*axes, [](std::int64_t axis) { return axis < 0; })) ||
      (node.op == "Slice" && holds_negative(node.input(3)))) {
    return cat(node.op, " along a negative axis");
  }
  if ((among(node.op, "Gather Scatter") && holds_negative(node.input(1))) ||
      (node.op == "OneHot" && holds_negative(node.input(0)))) {
    return cat(node.op, " with a negative index");
  }
  return std::nullopt;
}

/// The rules that single operators have in prose.
Mismatch prose_mismatch(const Node& node, const OperatorSchema& schema) {
  if (node.op == "Mod" && is_floating(node.inputs[0]->type.dtype) && node.integer("fmod", 0) == 0) {
    return "Mod of floats without fmod=1";
  }
  if (node.op == "Split" && schema.attribute("num_outputs") != nullptr &&
      (node.input(1) != nullptr) == (node.attribute<std::int64_t>("num_outputs") != nullptr)) {
    return "Split without exactly one of split and num_outputs";
  }
  if (node.op == "GridSample" && schema.since < 20 && node.inputs[0]->rank() >= 0 && node.inputs[0]->rank() != 4) {
    return cat("GridSample of rank ", node.inputs[0]->rank());
  }
  return std::nullopt;
}

bool allows(const Formal& formal, const Value* value) {
  if (value == nullptr || value->type.dtype == undefined) return true;
  return (value->type.sequence ? formal.sequences : formal.tensors).has(value->type.dtype);
}

}  // namespace

std::optional<std::string> structural_mismatch(const Node& node, std::size_t outputs, const OperatorSchema& schema,
                                               int opset) {
  if (Mismatch mismatch = arity_mismatch(node, outputs, schema)) return mismatch;
  if (Mismatch mismatch = attribute_mismatch(node, schema, opset)) return mismatch;
  if (Mismatch mismatch = disagreement(node, schema)) return mismatch;
  if (schema.definition == nullptr) return std::nullopt;
  if (Mismatch mismatch = prose_mismatch(node, schema)) return mismatch;
  return opset < negative_axes_since ? negative_mismatch(node) : std::nullopt;
}

const Value* mistyped_value(const Node& node, const OperatorSchema& schema) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!allows(*schema.input(i), node.inputs[i])) return node.inputs[i];
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (!allows(*schema.output(i), node.outputs[i])) return node.outputs[i];
  }
  return nullptr;
}

std::vector<std::string> choices_of(std::string_view op, std::string_view attribute) {
  std::vector<std::string> values;
  for (const Choices& row : choices) {
    if (row.attribute != attribute || !among(op, row.ops)) continue;
    for (const std::string_view value : split(row.values, " ")) values.emplace_back(value);
  }
  return values;
}

bool holds_negative(const Value* value) {
  if (value == nullptr) return false;
  if (value->is_constant() && is_integer(value->data->dtype())) {
    return std::ranges::any_of(value->data->integers(), [](std::int64_t element) { return element < 0; });
  }
  return value->sizes && std::ranges::any_of(*value->sizes, [](Sym size) { return size.highest() < 0; });
}

bool among(std::string_view word, std::string_view words) {
  if (word.empty()) return false;
  for (std::size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

}  // namespace opweave::impl
