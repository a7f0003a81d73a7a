// Operators that pick elements by index or by value.
#include "ir/builder/infer/inference.hpp"

namespace opweave::impl::infer {
namespace {

void gather(const Inference& in) {
  const Dims* indices = in.dims(1);
  if (indices == nullptr) return;
  Dims result = in.first();
  if (const std::optional<Sym> index = in.facts != nullptr ? in.element(1) : std::nullopt) {
    const Sym length = result[in.axis(0, result.size())];
    in.needs(*index, Formula::Op::less, length);
    in.needs(0 - length, Formula::Op::less_or_equal, *index);
  }
  const auto at = result.erase(result.begin() + static_cast<std::ptrdiff_t>(in.axis(0, result.size())));
  result.insert(at, indices->begin(), indices->end());
  in.set(std::move(result));
}

void gather_elements(const Inference& in) {
  const Dims* ranked = in.dims(0) != nullptr ? in.dims(0) : in.dims(1);
  if (ranked != nullptr) in.set(in.of_rank(1, ranked->size()));
}

void gather_nd(const Inference& in) {
  const Dims* indices = in.dims(1);
  if (indices == nullptr) return;
  if (indices->empty()) in.fail("needs indices with a rank of at least 1");
  if (!indices->back().known()) return;
  const Dims& data = in.first();
  const std::int64_t consumed = in.node.integer("batch_dims", 0) + indices->back().value();
  if (consumed < 0 || consumed > std::ssize(data)) in.fail("indexes more axes than there are");
  Dims result(indices->begin(), indices->end() - 1);
  result.insert(result.end(), data.begin() + consumed, data.end());
  in.set(std::move(result));
}

/// Such a tensor under NonZero is how the opsets without Range count.
bool is_filled_with_nonzero(const Value& value) {
  if (value.producer == nullptr || !value.producer->is("ConstantOfShape")) return false;
  const auto* fill = value.producer->attribute<TensorPtr>("value");
  return fill != nullptr && (*fill)->numel() == 1 && (*fill)->reals().front() != 0;
}

void non_zero(const Inference& in) {
  const Dims* dims = in.dims(0);
  if (dims == nullptr || dims->empty()) return in.set(in.unknowns(2));  // runtimes disagree on rank 0
  in.set({std::ssize(*dims), is_filled_with_nonzero(*in.node.inputs[0]) ? product(*dims) : in.up_to(product(*dims))});
}

/// The input with `count` positions along the node's axis; or, with no axis, that many of its elements.
void set_selection(const Inference& in, Sym count) {
  if (in.node.attribute<std::int64_t>("axis") == nullptr) return in.set({count});
  if (in.dims(0) == nullptr) return;
  Dims result = in.first();
  result[in.axis(0, result.size())] = count;
  in.set(std::move(result));
}

/// How many positions the node chooses from.
Sym candidates(const Inference& in) {
  const Dims* dims = in.dims(0);
  if (dims == nullptr) return in.unknown();
  return in.node.attribute<std::int64_t>("axis") != nullptr ? (*dims)[in.axis(0, dims->size())] : product(*dims);
}

void unique(const Inference& in) {
  const Sym all = candidates(in);
  const Sym count = in.up_to(all);
  set_selection(in, count);
  in.set({count}, 1);
  in.set({all}, 2);
  in.set({count}, 3);
}

void one_hot(const Inference& in) {
  Dims result = in.first();
  auto depth = in.element(1);
  if (const auto real = only_element(in.node.inputs[1]); !depth && real && *real >= 0 && *real < 1e15) {
    depth = static_cast<std::int64_t>(*real);
  }
  result.insert(result.begin() + static_cast<std::ptrdiff_t>(in.axis(-1, result.size() + 1)), in.or_unknown(depth));
  in.set(std::move(result));
}

void top_k(const Inference& in) {
  Dims result = in.first();
  const auto* k = in.node.attribute<std::int64_t>("k");
  Sym& length = result[in.axis(-1, result.size())];
  const Sym count = k != nullptr ? Sym(*k) : in.or_unknown(in.element(1));
  in.needs(count, Formula::Op::less_or_equal, length);
  length = count;
  in.set(result, 0);
  in.set(result, 1);
}

}  // namespace

void add_indexing(Handlers& handlers) {
  handlers.ranked({"Gather"}, gather);
  handlers.always({"GatherElements"}, gather_elements);
  handlers.ranked({"GatherND"}, gather_nd);
  handlers.always({"NonZero"}, non_zero);
  handlers.always({"Compress"}, [](const Inference& in) { set_selection(in, in.up_to(candidates(in))); });
  handlers.always({"Unique"}, unique);
  handlers.ranked({"OneHot"}, one_hot);
  handlers.ranked({"TopK"}, top_k);
}

}  // namespace opweave::impl::infer
