// Layers that models spell out, and that have a shorter form as a whole.
#include "plugins/common/producer.hpp"
#include "plugins/common/shapes.hpp"

namespace opweave::opset9::layers_patterns {
namespace {

using namespace common;

void require(bool matches) {
  if (!matches) decline("the nodes before it do not form this pattern");
}

bool is_conversion(const Producer& node) {
  return node.is({"aten::to", "aten::_to_copy", "aten::type_as", "aten::clone", "aten::alias", "aten::contiguous"});
}

// Looks through conversions that keep the dtype.
Arg origin(Context& cx, Arg value) {
  while (true) {
    const Producer producer(cx, value);
    if (!is_conversion(producer) || producer.args[0].type().dtype != value.type().dtype) return value;
    value = producer.args[0];
  }
}

Args arguments_of(Context& cx, const Arg& value, std::string_view op) {
  const Producer producer(cx, origin(cx, value));
  require(producer.is({op}));
  return producer.args;
}

Sizes shape_of(const Arg& value) {
  require(value.kind() == OPW_SOURCE);
  return Arg(value.type().shape).as<Sizes>();
}

bool is_last_axis(const Arg& dim, const Arg& of) {
  return dim.is(-1) || dim.is(static_cast<double>(shape_of(of).size()) - 1);
}

// Tries `match` on the two operands of a commutative operator in both orders.
template <class Match>
Arg in_either_order(Context& cx, const Args& operands, const Match& match) {
  return cx.either([&] { return match(operands[0], operands[1]); }, [&] { return match(operands[1], operands[0]); });
}

Arg fused(const char* op, const Args& arguments) { return Arg::tuple({op, arguments, Args()}); }

// RMS normalization: weight * (x * rsqrt(mean(x ** 2, -1, keepdim) + eps)), in float32 between conversions

// `value` before its conversion from `from` to `to`.
Arg unconverted(Context& cx, const Arg& value, DType from, DType to) {
  require(value.kind() == OPW_SOURCE && value.type().dtype == to);
  if (from == to) return origin(cx, value);
  const Producer producer(cx, origin(cx, value));
  require(is_conversion(producer) && producer.args[0].type().dtype == from);
  return origin(cx, producer.args[0]);
}

Arg match_scaled_by_rms(Context& cx, const Arg& weight, const Arg& scaled, const Arg& factor) {
  const DType dtype = weight.type().dtype;
  const Args sum = arguments_of(cx, arguments_of(cx, factor, "aten::rsqrt")[0], "aten::add");
  const Args mean = arguments_of(cx, sum[0], "aten::mean");
  require(sum[1].is_literal() && sum[2].is(1) && mean.size() == 4 && mean[2].is(1) && mean[3].is_none());
  require(mean[1].size() == 1 && is_last_axis(mean[1][0], mean[0]));
  const Args power = arguments_of(cx, mean[0], "aten::pow");
  require(power[1].is(2));
  const Arg x = unconverted(cx, power[0], dtype, f32);
  require(origin(cx, scaled).same_as(x) || unconverted(cx, scaled, dtype, f32).same_as(x));
  require(shape_of(weight).size() == 1 && !shape_of(x).empty() && shape_of(weight)[0].same_as(shape_of(x).back()));
  return fused("weave::rms_norm", {dtype == f32 ? power[0] : x, weight, sum[1].as<double>()});
}

Arg match_rms_norm(Context& cx, const AllArguments& product) {
  return in_either_order(cx, product.items, [&](const Arg& weight, const Arg& normalized) {
    require(weight.kind() == OPW_SOURCE && is_floating(weight.type().dtype) && weight.type().dtype != f64);
    const Args inner = arguments_of(cx, unconverted(cx, normalized, f32, weight.type().dtype), "aten::mul");
    return in_either_order(cx, inner,
                           [&](const Arg& x, const Arg& factor) { return match_scaled_by_rms(cx, weight, x, factor); });
  });
}

// Normalizations of a residual sum. Later nodes read the sum from the fused operator, under the name that it has here.

Arg fused_with_sum(Context& cx, const char* op, const Arg& sum, const Args& parameters) {
  const Args terms = arguments_of(cx, sum, "aten::add");
  require(terms.size() == 3 && terms[2].is(1) && terms[0].kind() == OPW_SOURCE && terms[1].kind() == OPW_SOURCE);
  Args arguments{terms[0], terms[1]};
  arguments.insert(arguments.end(), parameters.begin(), parameters.end());
  return Arg::tuple({op, arguments, Args{sum}});
}

Arg match_layer_norm_of_sum(Context& cx, const AllArguments& norm) {
  const Args& args = norm.items;
  require(args[1].size() == 1 && !args[2].is_none());
  return fused_with_sum(cx, "weave::layer_norm_of_sum", args[0], {args[2], args[3], args[4]});
}

Arg match_rms_norm_of_sum(Context& cx, const AllArguments& norm) {
  const Args& args = norm.items;
  require(args[1].size() == 1 && !args[2].is_none() && args[3].is_literal());
  return fused_with_sum(cx, "weave::rms_norm_of_sum", args[0], {args[2], args[3]});
}

Arg match_spelled_rms_norm_of_sum(Context& cx, const AllArguments& product) {
  const Arg args = match_rms_norm(cx, product)[1];
  return fused_with_sum(cx, "weave::rms_norm_of_sum", args[0], {args[1], args[2]});
}

// Rotary embedding: x * cos + cat(-second_half(x), first_half(x)) * sin

Args concatenated_pair(Context& cx, const Arg& value) {
  const Args cat = arguments_of(cx, value, "aten::cat");
  require(cat[0].size() == 2 && is_last_axis(cat[1], value));
  return cat[0].as<Args>();
}

// The tensor of which `value` is the first or the second half.
Arg whole_of(Context& cx, const Arg& value, bool second) {
  const Args slice = arguments_of(cx, value, "aten::slice");
  const std::int64_t width = *shape_of(slice[0]).back();
  require(is_last_axis(slice[1], value) && slice[4].is(1) && *shape_of(value).back() * 2 == width);
  require(slice[2].value_or<std::int64_t>(0) == (second ? width / 2 : 0));
  return origin(cx, slice[0]);
}

// Fused operators keep half of each table, so the halves must be equal: elementwise functions of cat(a, a).
void require_equal_halves(Context& cx, const Arg& table) {
  const Producer producer(cx, table);
  const bool scales = producer.is({"aten::mul"}) && producer.args[1].is_literal();
  if (scales || is_conversion(producer) || producer.is({"aten::cos", "aten::sin"})) {
    require_equal_halves(cx, producer.args[0]);
    return;
  }
  const Args halves = concatenated_pair(cx, table);
  require(halves[0].same_as(halves[1]));
}

// The [batch or 1, length, width] table that `value` spreads over the heads of `x`.
Arg table_of(Context& cx, const Arg& value, const Arg& x) {
  const Args unsqueeze = arguments_of(cx, value, "aten::unsqueeze");
  const Arg& table = unsqueeze[0];
  const Sizes sizes = shape_of(table);
  const Sizes heads = shape_of(x);
  require(unsqueeze[1].is(1) && sizes.size() == 3 && heads.size() == 4 && table.type().dtype == x.type().dtype);
  require((sizes[0].is(1) || sizes[0].same_as(heads[0])) && sizes[1].same_as(heads[2]) && sizes[2].same_as(heads[3]));
  require_equal_halves(cx, table);
  return table;
}

Arg match_rotary_embedding(Context& cx, const AllArguments& sum) {
  require(sum.items[2].is(1));
  const Args straight = arguments_of(cx, sum.items[0], "aten::mul");
  const Args turned = arguments_of(cx, sum.items[1], "aten::mul");
  const Args halves = concatenated_pair(cx, turned[0]);
  const Arg x = origin(cx, straight[0]);
  require(whole_of(cx, arguments_of(cx, halves[0], "aten::neg")[0], true).same_as(x));
  require(whole_of(cx, halves[1], false).same_as(x));
  return fused("weave::rotary_embedding", {x, table_of(cx, straight[1], x), table_of(cx, turned[1], x)});
}

// Grouped queries: keys and values whose heads are repeated, by unsqueeze, expand and reshape, to meet the query's

Arg before_repeating_heads(Context& cx, const Arg& value) {
  const Producer merged(cx, origin(cx, value));
  require(merged.is({"aten::reshape", "aten::view", "aten::_unsafe_view"}));
  Arg spread = arguments_of(cx, merged.args[0], "aten::expand")[0];
  // Indexing with None leaves slices that keep everything.
  for (Producer slice(cx, spread); slice.is({"aten::slice"}); slice = Producer(cx, spread)) {
    require(common::same(shape_of(spread), shape_of(slice.args[0])));
    spread = slice.args[0];
  }
  const Args unsqueeze = arguments_of(cx, spread, "aten::unsqueeze");
  const Sizes few = shape_of(unsqueeze[0]);
  const Sizes grouped = shape_of(merged.args[0]);
  require(unsqueeze[1].is(2) && few.size() == 4 && grouped.size() == 5);
  require(common::same(grouped, {few[0], few[1], grouped[2], few[2], few[3]}));
  require(common::same(shape_of(value), {few[0], few[1] * grouped[2], few[2], few[3]}));
  return unsqueeze[0];
}

Arg match_grouped_queries(Context& cx, AllArguments attention) {
  Args& args = attention.items;
  const Sizes query = shape_of(args[0]);
  for (const std::size_t i : {1, 2}) {
    const Arg few = before_repeating_heads(cx, args[i]);
    require(query.size() == 4 && query[1].same_as(shape_of(args[i])[1]));
    args[i] = few;
  }
  args.back() = true;  // enable_gqa
  return fused("aten::scaled_dot_product_attention", args);
}

// Bags of equal length: torch.nn.functional flattens a matrix of indices, and counts up the offsets of its rows

bool equals_size(const Arg& value, SymInt size) {
  if (value.kind() != OPW_SOURCE) return value.same_as(size);
  const auto known = value.type().value;
  return known && known->same_as(size);
}

Arg match_bags_of_rows(Context& cx, const AllArguments& bag) {
  const Args& args = bag.items;
  require(args[6].is_none() && args[7].is(0) && args[8].is_none());
  const Producer flattened(cx, args[1]);
  const Producer offsets(cx, args[2]);
  require(flattened.is({"aten::reshape", "aten::view"}) && offsets.op == "aten::arange.start_step");
  const Sizes matrix = shape_of(flattened.args[0]);
  require(matrix.size() == 2 && offsets.args[0].is(0));
  // No bag is empty: arange refuses a step of 0.
  const Producer step(cx, offsets.args[2]);
  const bool is_width =
      step.op == "aten::sym_size.int" && step.args[0].same_as(flattened.args[0]) && step.args[1].is(1);
  require(equals_size(offsets.args[1], product(shape_of(args[1]))) &&
          (is_width || equals_size(offsets.args[2], matrix[1])));
  return fused("weave::embedding_bag_of_rows", {args[0], flattened.args[0], args[4]});
}

}  // namespace

void add_to(Pack& pack) {
  // These give the normalized sum and the sum. They have rules only where a target has one node for them.
  pack.op("weave::layer_norm_of_sum(Tensor a, Tensor b, Tensor weight, Tensor? bias, float eps) -> (Tensor, Tensor)");
  pack.op("weave::rms_norm_of_sum(Tensor a, Tensor b, Tensor weight, float eps) -> (Tensor, Tensor)");
  pack.pattern("aten::layer_norm", match_layer_norm_of_sum);
  pack.pattern("aten::rms_norm", match_rms_norm_of_sum);
  pack.pattern("aten::mul.Tensor", match_spelled_rms_norm_of_sum);
  pack.pattern("aten::mul.Tensor", match_rms_norm);
  pack.pattern("aten::add.Tensor", match_rotary_embedding);
  pack.pattern("aten::scaled_dot_product_attention", match_grouped_queries);
  pack.pattern("aten::embedding_bag.padding_idx", match_bags_of_rows);
}

}  // namespace opweave::opset9::layers_patterns
