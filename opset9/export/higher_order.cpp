// The operators with which torch.export records control flow and blocks.
#include "plugins/common/subgraphs.hpp"

namespace opweave::opset9::higher_order_rules {
namespace {

using namespace common;

Args tail(const Args& items, std::size_t from) {
  return {items.begin() + static_cast<std::ptrdiff_t>(std::min(from, items.size())), items.end()};
}

Arg cond(Context& cx, const Arg& predicate, const Arg& if_true, const Arg& if_false, const Args& operands) {
  return Arg::tuple(branch(cx, predicate, if_true, if_false, operands));
}

Arg while_loop(Context& cx, const Arg& test, const Arg& body, const Args& initial, const Args& extra) {
  const auto holds = [&](const Args& carried) { return cx.lower(test, joined(carried, extra)).at(0); };
  return Arg::tuple(loop(cx, {}, holds(initial), initial, [&](Value, const Args& carried) {
    const Args next = cx.lower(body, joined(carried, extra));
    return Iteration{holds(next), next, {}};
  }));
}

Arg scan_rows(Context& cx, const Arg& body, const Args& initial, const Values& sequences, const Args& extra) {
  if (sequences.empty()) decline("scan needs at least one tensor in xs");
  return Arg::tuple(loop(cx, sequences.front().size(0), true, initial, [&](Value iteration, const Args& carried) {
    Args operands = carried;
    for (const Value& sequence : sequences)
      operands.emplace_back(cx.op("Gather", {sequence, iteration}, {{"axis", 0}}));
    Args outputs = cx.lower(body, joined(operands, extra));
    const Args stacked = tail(outputs, carried.size());
    outputs.resize(outputs.size() - stacked.size());
    return Iteration{{}, outputs, stacked};
  }));
}

Arg scan(Context& cx, const AllArguments& arguments) {
  const Args& given = arguments.items;
  // torch 2.6 has `dim` and `reverse` before the extra operands.
  if (given.size() > 4 && !(given[3].is(0) && given[4].is(0))) decline("scans only forwards along the first axis");
  return scan_rows(cx, given[0], given[1].as<Args>(), given[2].as<Values>(), given.back().as<Args>());
}

/// The body combines two rows of each tensor. From the first row on, that takes the fewest calls.
Arg associative_scan(Context& cx, const Arg& body, const Values& sequences, const Args& extra) {
  if (sequences.empty()) decline("associative_scan needs at least one tensor");
  const SymInt length = sequences.front().size(0);
  cx.require(length, ">", 0);
  const auto rows_at = [&](Value index) {
    Args rows;
    for (const Value& x : sequences) rows.emplace_back(pick(cx, x, 0, index));
    return rows;
  };
  const Args first = rows_at(cx.tensor(0, i64));
  const Args scanned = loop(cx, length - 1, true, first, [&](Value iteration, const Args& carried) {
    const Args next = cx.lower(body, joined(carried, rows_at(iteration + 1), extra));
    return Iteration{{}, next, next};
  });
  Args results;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const Value later =
        weave::reshape(cx, scanned[first.size() + i].as<Value>(), shape_with(sequences[i], 0, {length - 1}));
    results.emplace_back(weave::concat(cx, {weave::unsqueeze(cx, first[i].as<Value>(), {0}), later}, 0));
  }
  return Arg::tuple(results);
}

/// A token orders effects, and ONNX has none.
Arg with_effects(Context& cx, const AllArguments& arguments) {
  const Arg written = cx.about(OPW_ABOUT_ARGUMENTS);
  Args positional;
  Attributes keywords;
  for (std::size_t i = 2; i < arguments.items.size(); ++i) {
    const auto name = written.is_none() ? std::string_view() : written[2 * i].as<std::string_view>();
    if (name.empty()) positional.push_back(arguments.items[i]);
    if (!name.empty()) keywords.push_back({name, arguments.items[i]});
  }
  const Arg result = cx.call<Arg>(arguments.items[1].as<std::string>().c_str(), positional, keywords);
  return Arg::tuple(joined({Arg()}, result.is_container() ? result.as<Args>() : Args{result}));
}

Arg autocast_block(Context& /*cx*/, const AllArguments& arguments) {
  const Args& given = arguments.items;
  const Arg setting = given[2].is(0) ? Arg() : Arg::tuple({given[0], given[1]});
  return Arg::tuple({given[4], tail(given, 5), "weave::autocast", setting});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("higher_order::cond(Any pred, Any true_fn, Any false_fn, Any operands) -> ...").rule(since(9), cond);
  pack.op("higher_order::while_loop(Any cond_fn, Any body_fn, Any carried_inputs, Any additional_inputs) -> ...")
      .rule(since(9), while_loop);
  pack.op("higher_order::scan(Any combine_fn, Any init, Any xs, ...) -> ...").rule(since(9), scan);
  pack.op("higher_order::map_impl(Any f, Any xs, Any pos_args) -> ...")
      .rule(since(9), [](Context& cx, const Arg& body, const Values& xs, const Args& extra) {
        return scan_rows(cx, body, {}, xs, extra);
      });
  pack.op("higher_order::associative_scan(Any combine_fn, Any xs, Any additional_inputs) -> ...")
      .rule(since(9), associative_scan);
  pack.op("higher_order::invoke_subgraph(Any subgraph, str? identifier, ...) -> ...")
      .inlines([](Context&, const AllArguments& arguments) {
        return Arg::tuple({arguments.items[0], tail(arguments.items, 2)});
      });
  pack.op("higher_order::with_effects(Any token, str op, ...) -> ...").rule(since(9), with_effects);
  pack.op("higher_order::wrap_with_set_grad_enabled(bool enable_grad, Any wrapped_func, ...) -> ...")
      .inlines([](Context&, const AllArguments& arguments) {
        return Arg::tuple({arguments.items[1], tail(arguments.items, 2)});
      });
  pack.op("higher_order::wrap_with_autocast(str device_type, ScalarType? dtype, bool enabled, bool? cache_enabled, "
          "Any wrapped_func, ...) -> ...")
      .inlines(autocast_block);
}

}  // namespace opweave::opset9::higher_order_rules
