// Operators that sum over axes: reductions, products of matrices and Fourier transforms.
#include <algorithm>
#include <map>

#include "ir/builder/infer/inference.hpp"
#include "support/text.hpp"

namespace opweave::impl::infer {
namespace {

void set_reduced(const Inference& in, const std::vector<bool>& reduced) {
  const bool keep = in.node.integer("keepdims", 1) != 0;
  Dims result;
  for (std::size_t i = 0; i < reduced.size(); ++i) {
    if (keep || !reduced[i]) result.push_back(reduced[i] ? Sym(1) : in.first()[i]);
  }
  in.set(std::move(result));
}

void reduce(const Inference& in) {
  const bool keep = in.node.integer("keepdims", 1) != 0;
  if (in.dims(0) == nullptr) {
    if (!keep && !is_given(in.node, "axes", 1) && in.node.integer("noop_with_empty_axes", 0) == 0) in.set({});
  } else if (const auto reduced = reduced_axes(in.node)) {
    set_reduced(in, *reduced);
  } else if (keep) {
    in.set(in.unknowns(in.first().size()));
  }
}

void arg_extreme(const Inference& in) {
  std::vector<bool> reduced(in.first().size(), false);
  reduced[in.axis(0, reduced.size())] = true;
  set_reduced(in, reduced);
}

template <std::size_t Right>
void matmul(const Inference& in) {
  if (in.dims(Right) == nullptr) return;
  const Dims& a = in.first(1);
  const Dims& b = *in.dims(Right);
  if (b.empty()) in.fail("needs a rank of at least 1");
  const auto batch = [](const Dims& dims) { return Dims(dims.begin(), dims.end() - (dims.size() > 1 ? 2 : 1)); };
  std::ignore = in.same(a.back(), b[b.size() > 1 ? b.size() - 2 : 0]);
  Dims result = in.broadcast(batch(a), batch(b));
  if (a.size() > 1) result.push_back(a[a.size() - 2]);
  if (b.size() > 1) result.push_back(b.back());
  in.set(std::move(result));
}

void gemm(const Inference& in) {
  Dims a = in.of_rank(0, 2);
  Dims b = in.of_rank(1, 2);
  if (in.node.integer("transA", 0) != 0) std::swap(a[0], a[1]);
  if (in.node.integer("transB", 0) != 0) std::swap(b[0], b[1]);
  std::ignore = in.same(a[1], b[0]);
  in.set({a[0], b[1]});
}

/// The sizes that an equation's letters and its ellipsis stand for.
struct Labels {
  std::map<char, Sym> sizes;
  Dims ellipsis;
};

/// An equation without spaces, and with one dot for an ellipsis.
std::string compact(std::string_view equation) {
  std::string result;
  for (const char c : equation) {
    if (c != ' ' && (c != '.' || !result.ends_with('.'))) result += c;
  }
  return result;
}

void read_term(const Inference& in, std::string_view term, const Dims& dims, Labels& labels) {
  const bool open = term.find('.') != std::string_view::npos;
  if (open ? dims.size() + 1 < term.size() : dims.size() != term.size()) in.fail("has a term of another rank");
  auto next = dims.begin();
  for (const char label : term) {
    if (label == '.') {
      const auto end = next + (std::ssize(dims) + 1 - std::ssize(term));
      labels.ellipsis = in.broadcast(labels.ellipsis, Dims(next, end));
      next = end;
    } else {
      Sym& size = labels.sizes.try_emplace(label, 1).first->second;
      size = in.broadcast(size, *next++);
    }
  }
}

void einsum(const Inference& in) {
  const std::string equation = compact(text_of(in.node, "equation", ""));
  const std::size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  if (std::ranges::count(left, ',') + 1 != std::ssize(in.node.inputs)) in.fail("needs one term for each input");
  Labels labels;
  for (std::size_t i = 0, start = 0; i < in.node.inputs.size(); ++i) {
    if (in.dims(i) == nullptr) return;
    const std::size_t end = std::min(left.find(',', start), left.size());
    read_term(in, std::string_view(left).substr(start, end - start), *in.dims(i), labels);
    start = end + 1;
  }
  std::string right = ".";
  for (const auto& [label, size] : labels.sizes) {
    if (std::ranges::count(left, label) == 1) right += label;
  }
  if (arrow != std::string::npos) right = equation.substr(arrow + 2);
  Dims result;
  for (const char label : right) {
    if (label == '.') {
      result.insert(result.end(), labels.ellipsis.begin(), labels.ellipsis.end());
    } else if (labels.sizes.contains(label)) {
      result.push_back(labels.sizes[label]);
    } else {
      in.fail(cat("has the letter ", label, " only in its result"));
    }
  }
  in.set(std::move(result));
}

void dft(const Inference& in) {
  Dims result = in.first(2);
  const bool one_sided = in.node.integer("onesided", 0) != 0;
  const bool to_real = one_sided && in.node.integer("inverse", 0) != 0;
  const auto axis = in.node.input(2) != nullptr ? in.element(2) : Sym(in.node.integer("axis", in.since < 20 ? 1 : -2));
  if (axis && axis->known()) {
    Sym& length = result[axis_of(in.node, axis->value(), result.size())];
    if (to_real) length = 2 * (length - 1);
    if (in.node.input(1) != nullptr) length = in.or_unknown(in.element(1));
    if (one_sided && !to_real) length = floor_div(length, 2) + 1;
  } else {
    result = in.unknowns(result.size());
  }
  result.back() = to_real ? 1 : 2;
  in.set(std::move(result));
}

void stft(const Inference& in) {
  const Dims& signal = in.first(2);
  const auto step = in.element(1);
  const Sym frame = in.node.input(2) != nullptr ? in.of_rank(2, 1)[0] : in.or_unknown(in.element(3));
  const Sym frames = step && step->lowest() > 0 ? floor_div(signal[1] - frame, *step) + 1 : in.unknown();
  in.set({signal[0], frames, in.node.integer("onesided", 1) != 0 ? floor_div(frame, 2) + 1 : frame, 2});
}

}  // namespace

void add_reductions(Handlers& handlers) {
  handlers.always({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin",
                   "ReduceProd", "ReduceSum", "ReduceSumSquare"},
                  reduce);
  handlers.ranked({"ArgMax", "ArgMin"}, arg_extreme);
  handlers.ranked({"MatMul", "MatMulInteger"}, matmul<1>);
  handlers.ranked({"QLinearMatMul"}, matmul<3>);
  handlers.always({"Gemm"}, gemm);
  handlers.ranked({"Einsum"}, einsum);
  handlers.ranked({"DFT"}, dft);
  handlers.ranked({"STFT"}, stft);
}

}  // namespace opweave::impl::infer
