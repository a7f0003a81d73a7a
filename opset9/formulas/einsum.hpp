// Parses an Einstein summation, and computes it by matrix products.
#pragma once

#include <cctype>

#include "plugins/common/reduction.hpp"

namespace opweave::opset9::einsum_formulas {

using namespace common;

/// One label for each axis: a letter's code, or a negative number for an axis of the ellipsis, counted from its end.
using Labels = Ints;

struct Term {
  Value tensor;
  Labels labels;
};

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
};

inline bool has(const Labels& labels, std::int64_t label) { return std::ranges::find(labels, label) != labels.end(); }

/// Those of `labels` that are among `others`, or with `wanted` false those that are not.
inline Labels filter(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](std::int64_t label) { return has(others, label) != wanted; });
  return labels;
}

inline Labels join(Labels a, const Labels& b, const Labels& c = {}) {
  a.insert(a.end(), b.begin(), b.end());
  a.insert(a.end(), c.begin(), c.end());
  return a;
}

/// Where each of `wanted` stands in `labels`.
inline Ints places(const Labels& labels, Labels wanted) {
  for (std::int64_t& label : wanted) {
    if (!has(labels, label)) decline("the equation has an output label that no input has");
    label = std::ranges::find(labels, label) - labels.begin();
  }
  return wanted;
}

inline Sizes sizes(const Term& term, const Labels& labels) {
  Sizes result;
  for (const std::int64_t axis : places(term.labels, labels)) result.push_back(term.tensor.size(axis));
  return result;
}

// Parsing

inline Labels parse_term(std::string_view text, std::int64_t ellipsis_rank) {
  Labels labels;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("...")) {
      for (std::int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(text[i])) != 0) {
      labels.push_back(text[i]);
    } else {
      decline("the equation has a subscript that is not a letter");
    }
  }
  return labels;
}

inline Equation parse(std::string text, const Ints& ranks) {
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string inputs = text.substr(0, arrow) + ',';
  if (std::ranges::count(inputs, ',') != std::ssize(ranks)) decline("the equation needs one term for each operand");
  Equation equation;
  Labels all;
  std::int64_t widest = 0;
  for (const std::int64_t rank : ranks) {
    const std::string term = inputs.substr(0, inputs.find(','));
    inputs.erase(0, term.size() + 1);
    const std::int64_t unnamed = rank - std::ssize(parse_term(term, 0));
    equation.inputs.push_back(parse_term(term, unnamed));
    if (std::ssize(equation.inputs.back()) != rank) decline("the equation does not fit the rank of an operand");
    widest = std::max(widest, unnamed);
    all = join(all, equation.inputs.back());
  }
  if (arrow != std::string::npos) {
    equation.output = parse_term(text.substr(arrow + 2), widest);
    return equation;
  }
  equation.output = parse_term("...", widest);
  std::ranges::sort(all);
  for (const std::int64_t label : all) {
    if (label > 0 && std::ranges::count(all, label) == 1) equation.output.push_back(label);
  }
  return equation;
}

// One term

inline Value arrange(Context& cx, const Term& term, const Labels& order) {
  return weave::permute(cx, term.tensor, places(term.labels, order));
}

inline Term take_diagonals(Context& cx, Term term) {
  for (const std::int64_t label : Labels(term.labels)) {
    while (std::ranges::count(term.labels, label) > 1) {
      const auto first = std::ranges::find(term.labels, label) - term.labels.begin();
      const auto second = std::find(term.labels.begin() + first + 1, term.labels.end(), label) - term.labels.begin();
      term.tensor = cx.call("aten::diagonal", {term.tensor, 0, first, second});
      term.labels.erase(term.labels.begin() + second);
      term.labels.erase(term.labels.begin() + first);
      term.labels.push_back(label);
    }
  }
  return term;
}

/// As in PyTorch, a sum within one term makes narrow integers int64, and a product of two terms does not.
inline Term sum_all_but(Context& cx, const Term& term, const Labels& kept) {
  const Ints axes = places(term.labels, filter(term.labels, kept, false));
  return axes.empty() ? term : Term{sum_over(cx, accumulated(cx, term.tensor, {}), axes), filter(term.labels, kept)};
}

/// Drops the axes of size 1 that broadcast against the other term, which ONNX would not do, or that nothing else has.
inline Term without_unit_axes(Context& cx, const Term& term, const Term& other, const Labels& output) {
  Labels dropped = term.labels;
  std::erase_if(dropped, [&](std::int64_t label) {
    const bool needed = has(other.labels, label) ? sizes(other, {label})[0].is(1) : has(output, label);
    return needed || !sizes(term, {label})[0].is(1);
  });
  return {weave::squeeze(cx, term.tensor, places(term.labels, dropped)), filter(term.labels, dropped, false)};
}

/// A dynamic size may be 1, and then broadcasts against the other term's.
inline Term spread_to(Context& cx, const Term& term, const Term& other) {
  Sizes shape;
  for (const std::int64_t label : term.labels) {
    const SymInt own = sizes(term, {label})[0];
    const SymInt common = has(other.labels, label) ? broadcast(own, sizes(other, {label})[0]) : own;
    shape.push_back(common.same_as(own) ? 1 : common);
  }
  const bool stays = std::ranges::all_of(shape, [](SymInt size) { return size.is(1); });
  return stays ? term : Term{weave::expand(cx, term.tensor, shape), term.labels};
}

// Two terms

/// The part that each label plays in a product of two terms.
struct Roles {
  Labels batch, left, inner, right;

  Roles(const Term& a, const Term& b, const Labels& output)
      : batch(filter(filter(output, a.labels), b.labels)),
        left(filter(output, b.labels, false)),
        inner(filter(a.labels, output, false)),
        right(filter(output, a.labels, false)) {}

  /// Whether MatMul takes the axes as they are, with no reshaping.
  [[nodiscard]] bool fit_matmul() const {
    return inner.size() == 1 && right.size() == 1 && (left.size() == 1 || (batch.empty() && !left.empty()));
  }
};

inline Value by_broadcasting(Context& cx, const Term& a, const Term& b, const Labels& output) {
  const auto spread = [&](const Term& term) {
    const Value ordered = arrange(cx, term, filter(output, term.labels));
    return weave::unsqueeze(cx, ordered, places(output, filter(output, term.labels, false)));
  };
  return cx.call("aten::mul.Tensor", {spread(a), spread(b)});
}

inline Value by_matmul(Context& cx, const Term& a, const Term& b, const Labels& output) {
  const Roles roles(a, b, output);
  const auto matrices = [&](const Term& term, const Labels& rows, const Labels& columns) {
    const Value ordered = arrange(cx, term, join(roles.batch, rows, columns));
    if (roles.fit_matmul()) return ordered;
    Sizes shape = sizes(term, roles.batch);
    shape.insert(shape.end(), {product(sizes(term, rows)), product(sizes(term, columns))});
    return weave::reshape(cx, ordered, shape);
  };
  Value result = cx.call("aten::matmul", {matrices(a, roles.left, roles.inner), matrices(b, roles.inner, roles.right)});
  if (!roles.fit_matmul()) {
    Sizes shape = sizes(a, join(roles.batch, roles.left));
    for (const SymInt& size : sizes(b, roles.right)) shape.push_back(size);
    result = weave::reshape(cx, result, shape);
  }
  return arrange(cx, {result, join(roles.batch, roles.left, roles.right)}, output);
}

/// Whether MatMul does it with one Transpose at most.
inline bool is_plain_matmul(const Term& a, const Term& b, const Labels& output) {
  const Roles roles(a, b, output);
  const int transposes = int{a.labels != join(roles.batch, roles.left, roles.inner)} +
                         int{b.labels != join(roles.batch, roles.inner, roles.right)} +
                         int{output != join(roles.batch, roles.left, roles.right)};
  return roles.fit_matmul() && transposes <= 1;
}

/// How to multiply two terms that MatMul does not take as they are.
using Product = Value (*)(Context&, const Term&, const Term&, const Labels&);

inline Value multiply(Context& cx, Term a, Term b, const Labels& output, Product general) {
  a = without_unit_axes(cx, a, b, output);
  b = without_unit_axes(cx, b, a, output);
  a = sum_all_but(cx, a, join(output, b.labels));
  b = sum_all_but(cx, b, join(output, a.labels));
  const DType dtype = promote(a.tensor.dtype(), b.tensor.dtype());
  a.tensor = cx.cast(a.tensor, dtype);
  b.tensor = cx.cast(b.tensor, dtype);
  if (filter(a.labels, output, false).empty()) return by_broadcasting(cx, a, b, output);
  a = spread_to(cx, a, b);
  b = spread_to(cx, b, a);
  if (is_plain_matmul(a, b, output)) return by_matmul(cx, a, b, output);
  if (is_plain_matmul(b, a, output)) return by_matmul(cx, b, a, output);
  return general(cx, a, b, output);
}

// Any number of terms

/// `path` holds pairs of places in the list of terms; each product goes to the list's end. Without one: left to right.
inline Value contract(Context& cx, const std::string& text, const Values& operands, const Ints& path, Product general) {
  Ints ranks;
  for (const Value& operand : operands) ranks.push_back(operand.rank());
  const Equation equation = parse(text, ranks);
  std::vector<Term> terms;
  for (std::size_t i = 0; i < operands.size(); ++i)
    terms.push_back(take_diagonals(cx, {operands[i], equation.inputs[i]}));

  for (std::size_t step = 0; terms.size() > 1; step += 2) {
    const bool planned = step + 1 < path.size();
    const std::int64_t first = planned ? std::min(path[step], path[step + 1]) : 0;
    const std::int64_t second = planned ? std::max(path[step], path[step + 1]) : 1;
    if (first < 0 || first == second || second >= std::ssize(terms)) decline("the path does not fit the operands");
    const Term a = terms[static_cast<std::size_t>(first)];
    const Term b = terms[static_cast<std::size_t>(second)];
    terms.erase(terms.begin() + second);
    terms.erase(terms.begin() + first);
    Labels needed = equation.output;
    for (const Term& term : terms) needed = join(needed, filter(term.labels, needed, false));
    const Labels output = filter(needed, join(a.labels, b.labels));
    terms.insert(planned ? terms.end() : terms.begin(), {multiply(cx, a, b, output, general), output});
  }
  return arrange(cx, sum_all_but(cx, terms[0], equation.output), equation.output);
}

}  // namespace opweave::opset9::einsum_formulas
