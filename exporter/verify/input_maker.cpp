#include "exporter/verify/input_maker.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "exporter/verify/data_sets.hpp"
#include "exporter/verify/dimensions.hpp"
#include "support/errors.hpp"

namespace opweave::impl {
namespace {

using Random = std::mt19937;

constexpr double most_elements = 1 << 28;

TensorPtr example_of(const ProgramInput& input, const Program& program) {
  const Datum example = input.example.value_or(Datum{});
  if (example.kind == OPW_SOURCE) return program.values[id_of(example)].data;
  if (example.kind == OPW_FLOAT) return tensor_of_reals(f64, {}, std::span(&example.as.f, 1));
  if (!is_literal(example)) return nullptr;
  return tensor_of_integers(example.kind == OPW_BOOL ? boolean : i64, {}, std::span(&example.as.i, 1));
}

std::size_t count_of(const Shape& shape) {
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(size);
  if (count > most_elements)
    throw ExportError(Diagnostic::limit_exceeded,
                      "an input to verify with would have over 2^28 elements; give --verify-data");
  return static_cast<std::size_t>(count);
}

TensorPtr made_up(DType dtype, const Shape& shape, Filling filling, Random& random) {
  std::vector<double> values(count_of(shape), filling == Filling::zeros && dtype != boolean ? 0 : 1);
  const auto draw = [&](auto distribution) { std::ranges::generate(values, [&] { return distribution(random); }); };
  if (is_floating(dtype) && filling == Filling::varied) {
    draw(std::normal_distribution());
  } else if (is_floating(dtype)) {
    draw(std::uniform_real_distribution(0.1, 0.9));
  } else if (filling == Filling::varied && !shape.empty()) {
    draw(dtype == boolean ? std::uniform_int_distribution(0, 1) : std::uniform_int_distribution(1, 7));
  }
  return tensor_of_reals(dtype, shape, values);
}

/// A trace keeps its examples' sizes, but not their values.
TensorPtr blank_example(const ProgramInput& input, const Program& program) {
  if (!input.example || input.example->kind != OPW_SOURCE) return nullptr;
  const RecordedType& type = program.values[id_of(*input.example)].type;
  Shape shape;
  for (const std::optional<Sym>& size : type.shape.value_or(RecordedDims{})) {
    if (!size || !size->known()) return nullptr;
    shape.push_back(size->value());
  }
  if (is_complex(type.dtype)) shape.push_back(2);
  return tensor_of_bytes(u8, shape, std::vector<std::byte>(count_of(shape)));
}

/// Repeats would hide a result that reads too few of them, so floats shrink at random. That keeps signs and ranges.
/// Whole numbers are mostly masks or labels, and stay.
TensorPtr resized(TensorPtr tensor, const Shape& shape, Random& random) {
  if (count_of(shape) == 0) return tensor_of_bytes(tensor->dtype(), shape, {});
  bool repeats = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto along = static_cast<std::int64_t>(axis);
    while (tensor->shape()[axis] < shape[axis]) {
      tensor = concatenated({tensor, tensor}, along);
      tensor = tensor_of_bytes(tensor->dtype(), tensor->shape(), tensor->bytes());
      repeats = true;
    }
    if (tensor->shape()[axis] > shape[axis]) tensor = sliced(tensor, along, 0, shape[axis], 1);
  }
  if (!repeats || !is_floating(tensor->dtype())) return tensor;
  std::vector<double> values = tensor->reals();
  std::uniform_real_distribution factor(0.5, 1.0);
  for (double& value : values) {
    if (value != std::floor(value)) value *= factor(random);
  }
  return tensor_of_reals(tensor->dtype(), shape, values);
}

}  // namespace

InputMaker::InputMaker(const Subject& subject, Tensors examples) : subject_(subject), examples_(std::move(examples)) {
  for (std::size_t i = 0; i < examples_.size(); ++i) {
    TensorPtr& example = examples_[i];
    const Type& type = subject.required_inputs()[i]->type;
    if (!example) example = example_of(subject.program.inputs[i], subject.program);
    const bool has_values = example != nullptr;
    if (!example) example = blank_example(subject.program.inputs[i], subject.program);
    if (example && type.dims && example->shape().size() != type.dims->size()) example = nullptr;
    Kind& kind = kinds_.emplace_back(example && has_values ? Kind::varied : Kind::missing);
    if (kind == Kind::missing) continue;
    if (example->dtype() != type.dtype) example = converted(example, type.dtype);
    // With --float16, other values in a mask of ones would show only what a mask of -65504 cannot do.
    if (!is_floating(type.dtype) || example->numel() < 2 || subject.config.float16) continue;
    const std::vector<double> values = example->reals();
    if (std::ranges::count(values, values.front()) == example->numel()) kind = Kind::uniform;
  }
}

std::optional<Arrays> InputMaker::unchanged() const {
  const Dimensions dimensions(subject_);
  const Bindings sizes = dimensions.measure(examples_);
  if (sizes.size() != dimensions.count()) return std::nullopt;
  Arrays inputs;
  for (std::size_t i = 0; i < examples_.size(); ++i) {
    const Value& input = *subject_.required_inputs()[i];
    const std::optional<Sym>& number = subject_.source_type(i).value;
    if (kinds_[i] == Kind::missing || !fits(*examples_[i], input.type, sizes)) return std::nullopt;
    if (number && number->known() && examples_[i]->integers() != Shape{number->value()}) return std::nullopt;
    inputs[input.name] = examples_[i];
  }
  return inputs;
}

bool InputMaker::has_uniform_example() const { return std::ranges::count(kinds_, Kind::uniform) > 0; }

bool InputMaker::is_made_up(std::size_t input, Filling filling) const {
  const TensorPtr& example = examples_[input];
  // An example's integers may be positions, which a smaller size does not have.
  return kinds_[input] != Kind::varied || example->numel() == 0 ||
         (filling != Filling::varied && is_integer(example->dtype()) && !subject_.source_type(input).value);
}

std::vector<Filling> InputMaker::fillings() const {
  std::vector<Filling> fillings{Filling::varied};
  for (std::size_t i = 0; i < examples_.size(); ++i) {
    if (!is_made_up(i, Filling::positive)) continue;
    if (!is_floating(subject_.required_inputs()[i]->type.dtype))
      return {Filling::varied, Filling::positive, Filling::zeros};
    fillings = {Filling::varied, Filling::positive};
  }
  return fillings;
}

Arrays InputMaker::at(const Bindings& sizes, Filling filling) const {
  Random random(1);  // NOLINT(*-random-generator-seed, cert-*): the same input gives the same verdict
  Arrays inputs;
  for (std::size_t i = 0; i < examples_.size(); ++i) {
    const Value& input = *subject_.required_inputs()[i];
    Shape shape;
    for (const Sym dim : input.type.dims.value_or(Dims{})) {
      if (shape.emplace_back(evaluated(dim, sizes).value_or(-1)) < 0) throw Decline("an input's size is negative");
    }
    const std::optional<Sym>& size = subject_.source_type(i).value;
    if (const std::optional<std::int64_t> number = size ? evaluated(*size, sizes) : std::nullopt) {
      inputs[input.name] = tensor_of_integers(input.type.dtype, {}, std::span(&*number, 1));
    } else {
      inputs[input.name] = is_made_up(i, filling) ? made_up(input.type.dtype, shape, filling, random)
                                                  : resized(examples_[i], shape, random);
    }
  }
  return inputs;
}

Arrays disturbed(Arrays inputs, int round, bool all) {
  Random random(static_cast<unsigned>((round + 1) / 2));
  std::uniform_real_distribution unit(-1.0, 1.0);
  for (auto& [name, tensor] : inputs) {
    if (round == 0 || !is_floating(tensor->dtype())) continue;
    const double step = (round % 2 == 0 ? 1 : -1) * (bytes_of(tensor->dtype()) <= 2 ? 0x1p-8 : 0x1p-15);
    std::vector<double> values = tensor->reals();
    for (double& value : values) {
      int exponent = 0;
      const double leading_bits = std::frexp(value, &exponent) * 16;
      if (!std::isfinite(value) || (!all && leading_bits == std::floor(leading_bits))) continue;
      value += step * unit(random) * (value == 0 ? 0x1p-10 : value);
    }
    tensor = tensor_of_reals(tensor->dtype(), tensor->shape(), values);
  }
  return inputs;
}

}  // namespace opweave::impl
