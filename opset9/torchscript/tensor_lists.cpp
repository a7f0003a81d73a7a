// Lists that TorchScript makes of a tensor: its numbers, and pieces whose count shows only at run time.
#include "plugins/common/scalars.hpp"
#include "plugins/common/shapes.hpp"

namespace opweave::opset9::tensor_lists_rules {
namespace {

using namespace common;

Arg numbers_of(Context& cx, Value x) {
  if (x.rank() == 0) return number_in(cx, x);
  Args items;
  for (std::int64_t i = 0; i < *x.size(0); ++i) items.push_back(numbers_of(cx, pick(cx, x, 0, cx.tensor(i))));
  return items;
}

/// `kind` is that of the list's numbers: 0 for int, 1 for float and 2 for bool. A list that is long, or whose length
/// shows only at run time, is held as a tensor of Python's own number type.
Arg to_list(Context& cx, Value x, std::int64_t rank, std::int64_t kind) {
  constexpr std::int64_t most_numbers = 4096;
  const std::int64_t own = is_floating(x.dtype()) ? 1 : static_cast<std::int64_t>(x.dtype() == boolean) * 2;
  if (rank != x.rank() || kind != own) decline("the list's annotation does not fit the tensor");
  Sizes counts = x.shape();
  for (SymInt& count : counts) count = max(count, 1);
  if (all_known(counts) && *product(counts) <= most_numbers) return numbers_of(cx, x);
  return cx.cast(x, std::array{i64, f64, boolean}.at(kind));
}

/// Only a program that keeps the pieces in a list can have a count that varies.
void require_list_result(Context& cx) {
  const Arg results = cx.about(OPW_ABOUT_RESULTS);
  if (results.is_none() || results.size() != 1 || results[0].is_container())
    decline("is for a list whose length is known only at run time");
}

Value held_numbers(const Arg& list) {
  if (list.kind() != OPW_TENSOR) decline("is for a list that tolist() made of a tensor of dynamic size");
  return list.as<Value>();
}

void add_held_lists(Pack& pack) {
  pack.rule("aten::len.t", since(9), [](Context&, const Arg& list) { return held_numbers(list).size(0); });
  pack.rule("aten::__getitem__.t", since(9), [](Context& cx, const Arg& list, SymInt index) {
    const Value item = cx.call("aten::select.int", {held_numbers(list), 0, index});
    return item.rank() == 0 ? number_in(cx, item) : Arg(item);
  });
  pack.rule("aten::slice.t", since(9),
            [](Context& cx, const Arg& list, const Arg& start, const Arg& end, std::int64_t step) {
              if (step < 1) decline("needs a positive step");
              return cx.call("aten::slice.Tensor", {held_numbers(list), 0, start, end, step});
            });
  for (const auto& [of_list, of_tensor] : {std::pair{"aten::sum.int", "aten::sum"},
                                           {"prim::max.self_int", "aten::max"},
                                           {"prim::min.self_int", "aten::min"},
                                           {"aten::any.bool", "aten::any"},
                                           {"aten::all.bool", "aten::all"}}) {
    pack.rule(of_list, since(9), [op = of_tensor](Context& cx, const Arg& list) {
      return number_in(cx, cx.call(op, {held_numbers(list)}));
    });
  }
  for (const char* op : {"aten::split.sizes", "aten::split_with_sizes", "aten::split"}) {
    pack.rule(op, since(9), [](Context& cx, Value x, const Arg& sizes, std::int64_t dim) {
      require_list_result(cx);
      return cx.ops("SplitToSequence", 1, {x, held_numbers(sizes)}, {{"axis", x.axis(dim)}}).front();
    });
  }
}

/// `size` is none for single slices.
Arg in_sequence(Context& cx, Value x, std::int64_t dim, std::optional<SymInt> size) {
  require_list_result(cx);
  if (size) cx.require(x.size(dim), ">", 0);  // PyTorch makes empty pieces there, and ONNX none
  const Attributes attributes{{"axis", x.axis(dim)}, {"keepdims", size ? 1 : 0}};
  return cx.ops("SplitToSequence", 1, size ? Args{x, cx.tensor(max(*size, 1), i64)} : Args{x}, attributes).front();
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("prim::tolist(...) -> ...").rule(since(9), [](Context& cx, const AllArguments& arguments) {
    const Arg given = arguments.items;
    return to_list(cx, given[0].as<Value>(), given[1].as<std::int64_t>(), given[2].as<std::int64_t>());
  });
  add_held_lists(pack);
  pack.rule("aten::unbind.int", since(9),
            [](Context& cx, Value x, std::int64_t dim) { return in_sequence(cx, x, dim, std::nullopt); });
  pack.rule("aten::split.Tensor", since(9),
            [](Context& cx, Value x, SymInt size, std::int64_t dim) { return in_sequence(cx, x, dim, size); });
  pack.rule("aten::chunk", since(9), [](Context& cx, Value x, std::int64_t chunks, std::int64_t dim) {
    return in_sequence(cx, x, dim, ceil_div(x.size(dim), chunks));
  });
}

}  // namespace opweave::opset9::tensor_lists_rules
