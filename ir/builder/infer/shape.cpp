// Operators that rearrange, cut or join tensors.
#include <algorithm>

#include "ir/builder/infer/inference.hpp"

namespace opweave::impl::infer {
namespace {

/// Whether `size` may be -1 at run time. One that a tensor has cannot, whatever its formula allows.
bool may_be_negative(Sym size, const Dims* from) {
  return size.lowest() < 0 && (from == nullptr || std::ranges::count(*from, size) == 0);
}

/// A dynamic size is taken at its word. Keeping a 0 in it from copying the input's size is the job of whoever emits it.
void reshape(const Inference& in) {
  auto shape = in.elements(1);
  if (!shape) return;
  const Dims* from = in.dims(0);
  const bool zero_copies = in.node.integer("allowzero", 0) == 0;
  Sym* rest = nullptr;
  for (std::size_t i = 0; i < shape->size(); ++i) {
    Sym& size = (*shape)[i];
    if (size == -1) {
      if (rest != nullptr) in.fail("has -1 twice");
      rest = &size;
      size = 1;
    } else if (size == 0 && zero_copies) {
      if (from != nullptr && i >= from->size()) in.fail("copies a size that its input lacks");
      size = from != nullptr ? (*from)[i] : in.unknown();
    } else if (!size.known() && may_be_negative(size, from)) {
      size = in.unknown();
    }
  }
  const Sym others = product(*shape);
  if (rest != nullptr) *rest = from != nullptr && others != 0 ? floor_div(product(*from), others) : in.unknown();
  if (from != nullptr && static_sizes(*from) && static_sizes(*shape) && product(*from) != product(*shape)) {
    in.fail("changes the number of elements");
  }
  if (from != nullptr && in.facts != nullptr) in.needs(product(*from), Formula::Op::equal, product(*shape));
  in.set(std::move(*shape));
}

void flatten(const Inference& in) {
  const Dims* dims = in.dims(0);
  if (dims == nullptr) return in.set(in.unknowns(2));
  const auto rank = std::ssize(*dims);
  const auto axis = in.node.integer("axis", 1) == rank ? rank : static_cast<std::ptrdiff_t>(in.axis(1, dims->size()));
  in.set({product({dims->begin(), dims->begin() + axis}), product({dims->begin() + axis, dims->end()})});
}

void squeeze(const Inference& in) {
  const Dims& dims = in.first();
  std::vector<bool> dropped(dims.size(), false);
  if (const auto axes = integers_in(in.node, "axes", 1); axes && !axes->empty()) {
    for (const std::int64_t axis : *axes) dropped[axis_of(in.node, axis, dims.size())] = true;
  } else if (!axes && is_given(in.node, "axes", 1)) {
    const auto dynamic = in.elements(1);
    if (dynamic && dynamic->size() <= dims.size()) in.set(in.unknowns(dims.size() - dynamic->size()));
    return;
  } else {
    for (std::size_t i = 0; i < dims.size(); ++i) {
      if (!dims[i].known() && dims[i].lowest() <= 1) return;
      dropped[i] = dims[i] == 1;
    }
  }
  Dims result;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (!dropped[i]) result.push_back(dims[i]);
    if (dropped[i] && dims[i].known() && dims[i] != 1) in.fail("drops an axis whose size is not 1");
  }
  in.set(std::move(result));
}

void unsqueeze(const Inference& in) {
  const Dims& dims = in.first();
  const auto axes = integers_in(in.node, "axes", 1);
  if (!axes) {
    if (const auto dynamic = in.elements(1)) in.set(in.unknowns(dims.size() + dynamic->size()));
    return;
  }
  std::vector<bool> added(dims.size() + axes->size(), false);
  for (const std::int64_t axis : *axes) added[axis_of(in.node, axis, added.size())] = true;
  if (std::ranges::count(added, true) != std::ssize(*axes)) in.fail("names an axis twice");
  Dims result;
  auto next = dims.begin();
  for (const bool is_new : added) result.push_back(is_new ? Sym(1) : *next++);
  in.set(std::move(result));
}

void transpose(const Inference& in) {
  if (in.dims(0) == nullptr && in.node.attributes.empty()) return;
  const auto order = order_of(in.node);
  const Dims dims = in.of_rank(0, order.size());
  std::vector<bool> seen(order.size(), false);
  Dims result;
  for (const std::int64_t axis : order) {
    if (axis < 0 || axis >= std::ssize(order) || seen[axis]) in.fail("has an order that is no permutation");
    seen[axis] = true;
    result.push_back(dims[axis]);
  }
  in.set(std::move(result));
}

void expand(const Inference& in) {
  if (const auto shape = in.elements(1)) in.set(in.broadcast(*shape, in.first()));
}

void tile(const Inference& in) {
  auto repeats = in.elements(1);
  if (!repeats) {
    if (const Dims* dims = in.dims(0)) in.set(in.unknowns(dims->size()));
    return;
  }
  const Dims dims = in.of_rank(0, repeats->size());
  for (std::size_t i = 0; i < dims.size(); ++i) (*repeats)[i] = (*repeats)[i] * dims[i];
  in.set(std::move(*repeats));
}

void slice(const Inference& in) {
  const auto cuts = cuts_of(in.node);
  if (!cuts) return in.set(in.unknowns(in.first().size()));
  Dims result = in.first();
  for (const Cut& cut : *cuts) result[cut.axis] = in.or_unknown(cut.count);
  in.set(std::move(result));
}

void pad(const Inference& in) {
  Dims result = in.first();
  const auto pads = pads_of(in.node);
  if (!pads) return in.set(in.unknowns(result.size()));
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = result[i] + (*pads)[i] + (*pads)[result.size() + i];
  in.set(std::move(result));
}

void concat(const Inference& in) {
  const auto ranked = std::ranges::find_if(in.node.inputs, [](const Value* part) { return part->rank() >= 0; });
  if (ranked == in.node.inputs.end()) return;
  const auto rank = static_cast<std::size_t>((*ranked)->rank());
  const std::size_t axis = in.axis(0, rank);
  Dims result = in.of_rank(0, rank);
  for (std::size_t part = 1; part < in.node.inputs.size(); ++part) {
    const Dims dims = in.of_rank(part, rank);
    for (std::size_t i = 0; i < rank; ++i)
      result[i] = i == axis ? in.symbols.shortened(result[i] + dims[i]) : in.same(result[i], dims[i]);
  }
  in.set(std::move(result));
}

void split(const Inference& in) {
  Dims dims = in.first();
  const std::size_t axis = in.axis(0, dims.size());
  const std::size_t count = in.node.outputs.size();
  auto sizes = sizes_in(in.node, "split", 1);
  if (!is_given(in.node, "split", 1)) {
    const auto parts = static_cast<std::int64_t>(count);
    const bool uneven = in.node.integer("num_outputs", 0) != 0;
    const Sym each = floor_div(dims[axis] + (uneven ? parts - 1 : 0), parts);
    sizes.emplace(count, each);
    if (uneven) sizes->back() = dims[axis] - each * (parts - 1);
  }
  if (!sizes) sizes = in.unknowns(count);
  if (sizes->size() != count) in.fail("needs one size for each output");
  Sym total = 0;
  for (const Sym size : *sizes) {
    in.needs(0, Formula::Op::less_or_equal, size);
    total = total + size;
  }
  in.needs(total, Formula::Op::equal, dims[axis]);
  if (total.known() && dims[axis].known() && total != dims[axis]) in.fail("has sizes that do not add up");
  for (std::size_t i = 0; i < count; ++i) {
    dims[axis] = (*sizes)[i];
    in.set(dims, i);
  }
}

std::int64_t block_size(const Inference& in) {
  const std::int64_t block = in.node.integer("blocksize", 0);
  if (block <= 0) in.fail("needs a positive blocksize");
  return block;
}

void depth_to_space(const Inference& in) {
  const Dims dims = in.of_rank(0, 4);
  const Sym block = block_size(in);
  in.set({dims[0], floor_div(dims[1], block * block), dims[2] * block, dims[3] * block});
}

void space_to_depth(const Inference& in) {
  const Dims dims = in.of_rank(0, 4);
  const Sym block = block_size(in);
  in.set({dims[0], dims[1] * block * block, floor_div(dims[2], block), floor_div(dims[3], block)});
}

void shape(const Inference& in) {
  const Dims* dims = in.dims(0);
  if (dims == nullptr) return in.set(in.unknowns(1));
  const auto bound = [&, rank = std::ssize(*dims)](std::string_view name, std::int64_t fallback) {
    const std::int64_t index = in.node.integer(name, fallback);
    return std::clamp<std::int64_t>(index < 0 ? index + rank : index, 0, rank);
  };
  const std::int64_t start = bound("start", 0);
  const std::int64_t end = std::max(start, bound("end", unbounded));
  in.set({end - start});
  in.node.outputs[0]->sizes.emplace(dims->begin() + start, dims->begin() + end);
}

void size(const Inference& in) {
  in.set({});
  if (const Dims* dims = in.dims(0)) in.node.outputs[0]->sizes = Dims{product(*dims)};
}

}  // namespace

void add_shape(Handlers& handlers) {
  handlers.always({"Reshape"}, reshape);
  handlers.always({"Flatten"}, flatten);
  handlers.ranked({"Squeeze"}, squeeze);
  handlers.ranked({"Unsqueeze"}, unsqueeze);
  handlers.always({"Transpose"}, transpose);
  handlers.ranked({"Expand"}, expand);
  handlers.always({"Tile"}, tile);
  handlers.ranked({"Slice"}, slice);
  handlers.ranked({"Pad"}, pad);
  handlers.always({"Concat"}, concat);
  handlers.ranked({"Split"}, split);
  handlers.always({"DepthToSpace"}, depth_to_space);
  handlers.always({"SpaceToDepth"}, space_to_depth);
  handlers.always({"Shape"}, shape);
  handlers.always({"Size"}, size);
}

}  // namespace opweave::impl::infer
