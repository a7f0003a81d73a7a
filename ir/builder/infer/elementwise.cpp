// Operators that keep or broadcast their inputs' sizes, and those that make a tensor from nothing.
#include <algorithm>
#include <cmath>

#include "ir/builder/infer/inference.hpp"

namespace opweave::impl::infer {
namespace {

void like_first(const Inference& in) {
  for (std::size_t i = 0; i < in.node.outputs.size(); ++i) in.set(in.first(), i);
}

void broadcasting(const Inference& in) {
  Dims result = in.first();
  for (std::size_t i = 1; i < in.node.inputs.size(); ++i) {
    const Dims* other = in.dims(i);
    if (other == nullptr) return;
    result = in.broadcast(result, *other);
  }
  in.set(std::move(result));
}

DType dtype_attribute(const Inference& in, std::string_view name, DType fallback) {
  return static_cast<DType>(in.node.integer(name, static_cast<std::int64_t>(fallback)));
}

void cast(const Inference& in) { in.type() = {dtype_attribute(in, "to", undefined), in.node.inputs[0]->type.dims}; }

void filled_like(const Inference& in) {
  const Type& model = in.node.inputs[0]->type;
  in.type() = {dtype_attribute(in, "dtype", model.dtype), model.dims};
}

void constant_of_shape(const Inference& in) {
  const auto* value = in.node.attribute<TensorPtr>("value");
  in.type().dtype = value != nullptr ? (*value)->dtype() : f32;
  if (auto shape = in.elements(0)) in.set(std::move(*shape));
}

std::optional<Sym> real_range_length(const Node& node) {
  const auto start = only_element(node.inputs[0]);
  const auto limit = only_element(node.inputs[1]);
  const auto delta = only_element(node.inputs[2]);
  if (!start || !limit || !delta) return std::nullopt;
  const double length = std::ceil((*limit - *start) / *delta);
  if (!(std::abs(length) < 1e15)) return std::nullopt;
  // Runtimes differ in the precision of this quotient.
  const auto distance = static_cast<float>(*limit - *start);
  const bool agreed =
      length == std::ceil(distance / *delta) && length == std::ceil(distance / static_cast<float>(*delta));
  if (node.inputs[0]->type.dtype != f64 && !agreed) return std::nullopt;
  return std::max<std::int64_t>(static_cast<std::int64_t>(length), 0);
}

std::optional<Sym> range_length(const Inference& in) {
  if (is_floating(in.type().dtype)) return real_range_length(in.node);
  const auto start = in.element(0);
  const auto limit = in.element(1);
  const auto delta = in.element(2);
  if (!start || !limit || !delta) return std::nullopt;
  if (delta->lowest() > 0) return max(floor_div(*limit - *start + *delta - 1, *delta), 0);
  if (delta->highest() < 0) return max(floor_div(*start - *limit - *delta - 1, 0 - *delta), 0);
  return std::nullopt;
}

}  // namespace

void add_elementwise(Handlers& handlers) {
  handlers.always({"Cast", "BitCast"}, cast);
  for (const std::string_view op : operators_with(Trait::unary)) {
    if (op != "Cast") handlers.ranked({op}, like_first);
  }
  for (const std::string_view op : operators_with(Trait::broadcasting)) handlers.ranked({op}, broadcasting);
  handlers.ranked({"CastLike",
                   "CumProd",
                   "CumSum",
                   "Dropout",
                   "GroupNormalization",
                   "Hardmax",
                   "InstanceNormalization",
                   "LRN",
                   "LogSoftmax",
                   "LpNormalization",
                   "MeanVarianceNormalization",
                   "PRelu",
                   "RMSNormalization",
                   "ReverseSequence",
                   "RotaryEmbedding",
                   "Scatter",
                   "ScatterElements",
                   "ScatterND",
                   "Softmax",
                   "TensorScatter",
                   "Trilu"},
                  like_first);
  handlers.always({"Bernoulli", "EyeLike", "RandomNormalLike", "RandomUniformLike"}, filled_like);
  handlers.always({"ConstantOfShape"}, constant_of_shape);
  handlers.always({"Range"}, [](const Inference& in) { in.set({in.or_unknown(range_length(in))}); });
}

}  // namespace opweave::impl::infer
