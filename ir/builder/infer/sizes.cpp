// Follows symbolic sizes through the small int64 tensors that shape arithmetic is made of.
#include <algorithm>
#include <cmath>

#include "ir/builder/infer/inference.hpp"

namespace opweave::impl::infer {
namespace {

constexpr std::int64_t most_sizes = 64;

/// A bound on the absolute value, if no tensor is longer than 2^31 or has more than 2^48 elements. A number from the
/// data may be anything.
double magnitude_of(Sym size) {
  if (size.known()) return std::abs(static_cast<double>(size.value()));
  double sum = 0;
  for (const auto& [monomial, coefficient] : size.expr()->terms) {
    double term = 1;
    bool counts_elements = std::ranges::adjacent_find(monomial) == monomial.end();
    for (const std::uint32_t index : monomial) {
      const Atom& atom = size.expr()->pool->atom(index);
      const double of_symbol = atom.lowest < 0 ? 0x1p63 : std::min(0x1p31, static_cast<double>(atom.highest));
      term *= atom.kind == Atom::Kind::symbol ? of_symbol : std::max(magnitude_of(atom.a), magnitude_of(atom.b));
      counts_elements = counts_elements && atom.kind == Atom::Kind::symbol && atom.lowest >= 0;
    }
    sum += std::abs(static_cast<double>(coefficient)) * (counts_elements ? std::min(term, 0x1p48) : term);
  }
  return sum;
}

/// Arithmetic on int64 tensors wraps around, and that on sizes does not.
bool may_wrap(Sym size) { return !size.known() && magnitude_of(size) >= 0x1p63; }

std::optional<Sym> combine(const Node& node, Sym a, Sym b) {
  if (node.op == "Add") return a + b;
  if (node.op == "Sub") return a - b;
  if (node.op == "Mul") return a * b;
  if (node.op == "Min") return min(a, b);
  if (node.op == "Max") return max(a, b);
  if (b.lowest() <= 0) return std::nullopt;
  // Div and Mod with fmod round toward zero, which is down only for what is not negative.
  if (node.op == "Div" && (a.lowest() >= 0 || mod(a, b) == 0)) return floor_div(a, b);
  if (node.op == "Mod" && (a.lowest() >= 0 || node.integer("fmod", 0) == 0)) return mod(a, b);
  return std::nullopt;
}

std::optional<Dims> arithmetic(const Node& node, const Dims& a, std::size_t count) {
  const auto b = sizes_in(node.inputs[1]);
  const auto fits = [&](const Dims& operand) { return operand.size() == 1 || operand.size() == count; };
  if (!b || !fits(a) || !fits(*b)) return std::nullopt;
  Dims result;
  for (std::size_t i = 0; i < count; ++i) {
    const auto size = combine(node, a[i % a.size()], (*b)[i % b->size()]);
    if (!size || may_wrap(*size)) return std::nullopt;
    result.push_back(*size);
  }
  return result;
}

std::optional<Dims> gathered(const Node& node, const Dims& data) {
  const auto indices = integers_in(node, "indices", 1);
  if (!indices) return std::nullopt;
  Dims result;
  for (const std::int64_t index : *indices) {
    if (index < -std::ssize(data) || index >= std::ssize(data)) return std::nullopt;
    result.push_back(data[index < 0 ? index + std::ssize(data) : index]);
  }
  return result;
}

std::optional<Dims> sliced(const Node& node, const Dims& data) {
  const auto cuts = cuts_of(node);
  if (!cuts || cuts->size() != 1) return std::nullopt;
  const Cut& cut = cuts->front();
  if (!cut.first || !cut.count || !cut.first->known() || !cut.count->known()) return std::nullopt;
  Dims result;
  for (std::int64_t i = 0; i < cut.count->value(); ++i) result.push_back(data.at(cut.first->value() + i * cut.step));
  return result;
}

std::optional<Dims> joined(const Node& node) {
  Dims result;
  for (const Value* input : node.inputs) {
    const auto part = sizes_in(input);
    if (!part) return std::nullopt;
    result.insert(result.end(), part->begin(), part->end());
  }
  return result;
}

std::optional<Dims> sizes_of_result(const Node& node, std::size_t count) {
  auto first = sizes_in(node.inputs[0]);
  if (!first) return std::nullopt;
  const std::string& op = node.op;
  if (is_reshape(node) || op == "Identity" || op == "Cast") return first;
  if (op == "Expand" && first->size() == 1) return Dims(count, first->front());
  if (op == "Neg") {
    for (Sym& size : *first) size = 0 - size;
    return first;
  }
  if (op == "ReduceProd" && count == 1)
    return may_wrap(product(*first)) ? std::nullopt : std::optional(Dims{product(*first)});
  if (node.inputs[0]->rank() == 1) {
    if (op == "Gather") return gathered(node, *first);
    if (op == "Slice") return sliced(node, *first);
    if (op == "Concat") return joined(node);
  }
  return node.inputs.size() == 2 ? arithmetic(node, *first, count) : std::nullopt;
}

}  // namespace

void propagate_sizes(Node& node) {
  if (node.outputs.size() != 1 || node.outputs[0] == nullptr || node.input(0) == nullptr) return;
  Value& result = *node.outputs[0];
  if (result.sizes || result.type.dtype != i64 || result.type.sequence || !result.type.dims) return;
  if (std::ranges::none_of(node.inputs, [](const Value* input) { return input != nullptr && input->sizes; })) return;
  try {
    const Sym count = product(*result.type.dims);
    if (!count.known() || count.value() > most_sizes) return;
    auto sizes = sizes_of_result(node, static_cast<std::size_t>(count.value()));
    if (sizes && std::ssize(*sizes) == count.value()) result.sizes = std::move(sizes);
  } catch (const Decline&) {
    result.sizes.reset();  // The arithmetic overflows: the node is valid, but its elements are no sizes.
  }
}

}  // namespace opweave::impl::infer
